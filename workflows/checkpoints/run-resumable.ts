import type { Step } from "../../definition/kinds/index.js";
import { finallyOf, type Workflow } from "../../definition/workflow.js";
import type { Resumption } from "../children/protocol.js";
import { compensate } from "../compensation.js";
import type { RunContext } from "../context.js";
import { stopAt } from "../ended.js";
import { runBody } from "../run-body.js";
import { hasRunFinally, resultOfStop, runFinally } from "../run-finally.js";
import { PendingFinally } from "../upgrade/pending-finally.js";
import type { Value } from "../value.js";
import { pendingUndo, unpackPosition } from "./position.js";

/**
 * Runs a subworkflow in its child, from its start or from `resumed`. If it is asked to make way, it stops between two
 * steps, and returns where. Its totals and its compensations go to the parent then, as any child's do.
 * One that has a `finally` keeps its compensations, since it must run them before that if it fails.
 */
export function runResumable(
  workflow: Workflow,
  ctx: RunContext,
  resumed?: Resumption,
): Promise<{ value?: Value; resume?: Resumption }> {
  const { execution } = ctx;
  const { continuation, records, gates, background } = execution;
  const { scope = ctx.scope, frame, undo = [] } = resumed === undefined ? {} : unpackPosition(resumed.position);
  if (resumed !== undefined) {
    execution.startedAt = resumed.startedAt;
    records.restore({ ...resumed.records, events: 0 });
    execution.undoable = undo.length > 0 || resumed.position.holdsUndo === true;
    for (const entry of undo) ctx.undo.push(entry);
    for (const path of resumed.undone ?? []) execution.follower?.undone.push(path);
    if (resumed.cancelled) execution.cancel();
  }
  const closing = finallyOf(workflow);
  const keepsUndo = closing !== undefined;
  const pending = new PendingFinally({ ...ctx, scope }, keepsUndo);
  for (const entry of pendingUndo({ undo, frame })) execution.underWay.undo.add(entry);
  return new Promise((resolve, reject) => {
    let handedOver = false;
    continuation.successor = {
      // Clients answer a gate at the workflow that holds it, which must therefore stay open.
      allowed: () => gates.size === 0,
      async prepare() {},
      takeOver(position) {
        if (!background.idle) return false;
        const part = (resumed?.part ?? 1) + 1;
        execution.setMetadata("continued_in_part", part);
        handedOver = true;
        if (keepsUndo) ctx.undo.length = 0;
        const mustClose = keepsUndo || position.holdsUndo;
        const { startedAt, follower } = execution;
        resolve({
          resume: { part, position, startedAt, records: records.save(), mustClose, undone: follower?.undone },
        });
        return true;
      },
    };
    const steps = continuation.track({ ...ctx, scope, undo: keepsUndo ? ctx.undo : [] }, frame);
    const run = (): Promise<Value> => runBody(workflow, { ...steps, undo: ctx.undo });
    const body = execution.follower?.upgrade ? pending.takeBack().then(run) : run();
    if (closing === undefined) return void body.then((value) => resolve({ value }), reject);
    // The steps of a child that has made way may still be cancelled as it closes. Its successor runs the `finally`.
    const close = (): unknown =>
      handedOver || thenFinally(body, closing, steps, pending).then((value) => resolve({ value }), reject);
    void body.then(close, close);
  });
}

function thenFinally(
  body: Promise<Value>,
  steps: readonly Step[],
  ctx: RunContext,
  pending: PendingFinally,
): Promise<Value> {
  return body.then(
    (output) => runFinally(steps, ctx, { output }).then(() => output),
    async (thrown) => {
      const stop = stopAt(ctx.path, ctx.execution.lifecycle.abortedBy ?? thrown);
      // It had ended before an upgrade, and has only been stopped as it was walked again.
      if (ctx.execution.follower?.upgrade && (await hasRunFinally(ctx))) throw stop;
      pending.begin();
      await compensate(ctx, ctx.undo.splice(0), [ctx.path]);
      await runFinally(steps, ctx, resultOfStop(stop));
      throw stop;
    },
  );
}
