import { Cancelled, RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { childPath } from "../contracts/paths.js";
import type { Step } from "../definition/kinds/index.js";
import { inside, type RunContext, type StepContext } from "./context.js";
import { dispatch } from "./dispatch.js";
import { Ended, isCatchable, type Stop, stopAt } from "./ended.js";
import { runSteps } from "./run-steps.js";
import { STEP_KEY } from "./scope.js";
import { Value } from "./value.js";

/**
 * What applies to every step: its record, its `catch`, its binding and its compensation. `container` has the step's
 * address and its container's path.
 */
export async function runStep(step: Step, container: RunContext, visit = 1): Promise<Value> {
  const { execution, scope } = container;
  const { host, records, journal } = execution;
  const pause = execution.pace();
  if (pause !== undefined) await pause;
  container.cancellation.throwIfCancelled();

  const path = childPath(container.path, visit === 1 ? step.id : `${step.id}~${visit}`);
  const ctx: StepContext = { ...container, path, record: records.open(path, step.kind, host.now()) };
  // What may be undone must really be done: the cache would hand one run what another has undone, or will.
  if (step.compensate !== undefined) ctx.cacheScope = null;
  let output: Value;
  try {
    if (ctx.depth > limits.stepDepth) {
      throw new RunError("limit_exceeded", `steps nest deeper than the limit of ${limits.stepDepth}`);
    }
    journal.pass(ctx, "start");
    if (host.stepStarted !== undefined) await host.stepStarted(ctx);
    output = await dispatch(step, ctx);
    bind(step, ctx, output);
  } catch (thrown) {
    // A container that an `end` has left early has done its work too.
    if (thrown instanceof Ended && thrown.result instanceof Value) bind(step, ctx, thrown.result);
    output = await recover(step, ctx, stopAt(path, thrown));
    scope.set(STEP_KEY + step.id, output);
  }
  journal.pass(ctx, "end");
  records.close(ctx.record, "succeeded", host.now(), output.encoded);
  if (host.stepSucceeded !== undefined) await host.stepSucceeded(ctx, output);
  return output;
}

function bind(step: Step, ctx: StepContext, output: Value): void {
  ctx.scope.set(STEP_KEY + step.id, output);
  if (step.compensate !== undefined) ctx.undo.push({ site: { ...ctx, scope: ctx.scope.snapshot() } });
}

/** Gives the output of the step's `catch`, or else closes its record and throws. */
async function recover(step: Step, ctx: StepContext, stop: Stop): Promise<Value> {
  const { record, execution } = ctx;
  const handler = step.catch;
  if (handler !== undefined && isCatchable(stop) && (handler.codes?.includes(stop.code) ?? true)) {
    record.error = { code: stop.code, message: stop.reason };
    const scope = ctx.scope.child(["error", Value.of({ ...record.error, step: stop.step })]);
    try {
      const output = await runSteps(handler.steps, inside(ctx, ["catch", "steps"], { scope }));
      record.fields.status_detail = "caught";
      return output;
    } catch (thrown) {
      stop = stopAt(ctx.path, thrown);
    }
  }
  const cause = stop instanceof Ended ? stop.result : stop;
  if (RunError.is(cause)) record.error = { code: cause.code, message: cause.reason };
  const status = RunError.is(cause) ? "failed" : Cancelled.is(cause) ? "cancelled" : "succeeded";
  execution.records.close(record, status, execution.host.now(), cause instanceof Value ? cause.encoded : undefined);
  throw stop;
}
