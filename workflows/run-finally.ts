import { RunError } from "../contracts/errors.js";
import { childPath } from "../contracts/paths.js";
import type { Step } from "../definition/kinds/index.js";
import { FINALLY } from "../definition/workflow.js";
import { compensate, type UndoEntry } from "./compensation.js";
import { inside, nonCancellable, type RunContext } from "./context.js";
import { type Stop, stopAt } from "./ended.js";
import { FORKED } from "./journal.js";
import { runSteps } from "./run-steps.js";
import { Value } from "./value.js";

/** How a workflow's steps have ended. One that has skipped items at the cap has both, and a cancelled one has neither. */
export interface Result {
  output?: Value;
  error?: RunError;
}

export const resultOfStop = (stop: Stop): Result => (RunError.is(stop) ? { error: stop } : {});

function outcomeOf({ output, error }: Result): Value {
  if (error === undefined) return Value.record({ status: output === undefined ? "cancelled" : "succeeded", output });
  const { code, reason: message, step } = error;
  const status = code === "budget_exceeded" ? code : "failed";
  return Value.record({ status, output, error: Value.record({ code, message, step }) });
}

const ranKey = ({ path }: RunContext): string => `${childPath(path, FINALLY)}/#ran`;

/** Whether the journal that the run follows has the `finally` of the subworkflow at `ctx`, with whatever outcome. */
export async function hasRunFinally(ctx: RunContext): Promise<boolean> {
  const { entry, other } = (await ctx.execution.follower?.lookUp(ctx, { step: ranKey(ctx), inputs: null })) ?? {};
  return (entry ?? other) !== undefined;
}

/**
 * Runs the `finally` of the workflow at `outer`, shielded from cancellation. It throws only if the workflow had succeeded.
 *
 * It keeps no frames, so no checkpoint falls inside it, and a retry that starts from one reaches it anew. A retry runs its
 * steps again, with new idempotency keys. The exception is a subworkflow that had succeeded, and whose work still stands:
 * that does not end a second time.
 */
export async function runFinally(steps: readonly Step[], outer: RunContext, result: Result): Promise<void> {
  const { execution } = outer;
  const { journal } = execution;
  // A plan ends before the run does.
  if (execution.planner !== undefined && !(await execution.planner.reaches(outer, childPath(outer.path, FINALLY))))
    return;
  const succeeded = result.output !== undefined && result.error === undefined;
  const outcome = outcomeOf(result);
  const path = childPath(outer.path, FINALLY);
  const undo: UndoEntry[] = [];
  const scope = outer.scope.child(["outcome", outcome]);
  const changes = { path, scope, undo, depth: outer.depth, frame: undefined, cacheScope: null };
  const ctx = inside(nonCancellable(outer), [FINALLY], changes);
  const key = ranKey(outer);
  const note = (inputs: Value): void => {
    if (!execution.isRoot)
      journal.note(ctx, { step: key, inputs: inputs.encoded.wire, output: Value.of(true).encoded });
  };

  execution.underWay.unwinding++;
  try {
    const mayStand = succeeded && !execution.isRoot && journal.isRetrying(ctx);
    const stands =
      mayStand && (await journal.lookUpRetried({ ...ctx, path: key }, outcome.encoded.wire)).entry !== undefined;
    if (!stands) scope.set(FORKED, Value.of(true));
    await runSteps(steps, ctx);
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    note(Value.of(null));
    await compensate(ctx, undo);
    if (succeeded) throw stop;
    const { message = "it was cancelled", step = path } = stop as Partial<RunError>;
    return execution.log("error", `finally has failed: ${message}`, step);
  } finally {
    execution.underWay.unwinding--;
  }
  note(outcome);
  if (!succeeded) return;
  // A subworkflow's caller may yet fail.
  if (outer.undo.length > 0) outer.undo.unshift({ strikes: key, path });
  for (const entry of undo) outer.undo.push(entry);
}
