import { RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { listChoices } from "../contracts/text.js";
import type { Encoded } from "../contracts/values.js";
import { checkWorkflow, invalidWorkflow } from "../definition/check-workflow.js";
import type { Step } from "../definition/kinds/index.js";
import { finallyOf, type Workflow } from "../definition/workflow.js";
import { Superseded } from "./admission.js";
import { resolved, store } from "./calls/stored-values.js";
import { type PackedPosition, pendingUndo, unpackPosition } from "./checkpoints/position.js";
import { compensate } from "./compensation.js";
import { type RunContext, rootContext } from "./context.js";
import { stopAt } from "./ended.js";
import type { RootExecution } from "./execution/root-execution.js";
import { runBody } from "./run-body.js";
import { resultOfStop, runFinally } from "./run-finally.js";
import { afterUpgrade } from "./upgrade/arrival.js";
import { PendingFinally } from "./upgrade/pending-finally.js";
import { Value } from "./value.js";

export interface RootArguments {
  /** Returns the run's input. It may throw, which fails the run as any wrong input does. */
  input(): Value | Promise<Value>;
  options: unknown;
  /** The ids to offer if the workflow is unknown. */
  known: Iterable<string>;
  /** Where to go on from, in place of the input. */
  position?: PackedPosition;
  /** The position was taken on other code. */
  upgraded?: boolean;
}

/**
 * Runs a user's workflow as a root. If the workflow fails or is cancelled, this runs its compensations, and in any
 * case its `finally`. Nothing is compensated after that, even if it fails. When it resumes
 * from a checkpoint, it replaces the `scope` and the `undo` of `ctx`.
 */
export function runRoot(root: RootExecution, args: RootArguments, ctx: RunContext = rootContext(root)): Promise<void> {
  return root.runToEnd(async () => {
    // It stays unset for a run whose definition or options are wrong, since no step of that may run.
    let closing: readonly Step[] | undefined;
    let pending: PendingFinally | undefined;
    let output: Encoded;
    try {
      const workflow = checkedDefinition(root, args.known);
      root.applyOptions(args.options);
      // Here one more `await` would let the status be published before the first call, which no history would replay.
      const retried = args.position === undefined ? retryPosition(ctx) : undefined;
      const position = args.position ?? (retried && (await retried));
      if (position === undefined) ctx.scope.set("input", await args.input());
      const steps = stepsFrom(ctx, position, args.upgraded);
      closing = finallyOf(workflow);
      pending = new PendingFinally(ctx, closing !== undefined);
      if (root.follower?.upgrade) await pending.takeBack();
      output = await rootOutput(ctx, await runBody(workflow, steps));
      ctx.cancellation.throwIfCancelled();
    } catch (thrown) {
      if (thrown instanceof Superseded) return { status: "skipped" };
      const stop = root.lifecycle.abortedBy ?? thrown;
      pending?.begin();
      await compensate(ctx, ctx.undo, [""]);
      if (closing !== undefined) await runFinally(closing, ctx, resultOfStop(stopAt("", stop)));
      throw stop;
    }
    const { budgetStop } = root.totals.progress;
    const error = budgetStop && RunError.from(budgetStop);
    if (closing !== undefined) await runFinally(closing, ctx, { output: new Value(output), error });
    return error === undefined ? { status: "succeeded", output } : { status: "failed", error, output };
  });
}

/** Returns the position from which a retry starts, if that is not the top. */
export function retryPosition(ctx: RunContext): Promise<PackedPosition> | undefined {
  const { run, journal } = ctx.execution;
  const { retryOf } = run.options;
  return retryOf?.checkpoint ? journal.position(ctx, retryOf.journal) : undefined;
}

/** Returns the context in which a root's steps start, or go on from `position`. */
export function stepsFrom(ctx: RunContext, position: PackedPosition | undefined, upgraded = false): RunContext {
  const { underWay, continuation } = ctx.execution;
  if (position === undefined) return continuation.track(ctx);
  const { frame, ...resumed } = unpackPosition(upgraded ? afterUpgrade(position) : position);
  for (const entry of pendingUndo({ ...resumed, frame })) underWay.undo.add(entry);
  return continuation.track(Object.assign(ctx, resumed), frame);
}

export function checkedDefinition({ definition, run }: RootExecution, known: Iterable<string>): Workflow {
  if (definition === undefined) {
    const choices = listChoices(known, 100);
    throw new RunError("unknown_workflow", `no workflow has the id "${run.workflow}". Workflows: ${choices}.`);
  }
  const problems = checkWorkflow(definition);
  if (problems.length > 0) throw invalidWorkflow(problems);
  return definition;
}

/** Returns a large output as a reference to storage, and any other whole, so that any Temporal client can read it. */
export function rootOutput(ctx: RunContext, output: Value): Promise<Encoded> {
  return output.encoded.bytes > limits.resultBytes ? store(ctx, output) : resolved(ctx, output);
}
