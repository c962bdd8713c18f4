import { Cancelled, RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { childPath } from "../contracts/paths.js";
import type { Step } from "../contracts/steps.js";
import { dispatch } from "./dispatch.js";
import { Ended, isCatchable, type Stop, stopAt } from "./ended.js";
import { inside, type Place, type StepPlace } from "./place.js";
import { runSteps } from "./run-steps.js";
import { STEP_KEY } from "./scope.js";
import { Value } from "./value.js";

/**
 * What applies to every step: its record, its `catch`, its binding and its compensation. `container` has the step's
 * address and its container's path.
 */
export async function runStep(step: Step, container: Place, visit = 1): Promise<Value> {
  const { execution, scope } = container;
  const { host, records, journal } = execution;
  const pause = execution.pace();
  if (pause !== undefined) await pause;
  container.cancellation.throwIfCancelled();

  const path = childPath(container.path, visit === 1 ? step.id : `${step.id}~${visit}`);
  const place: StepPlace = { ...container, path, record: records.open(path, step.kind, host.now()) };
  // What may be undone must really be done: the cache would hand one run what another has undone, or will.
  if (step.compensate !== undefined) place.marks = null;
  let output: Value;
  try {
    if (place.depth > limits.stepDepth) {
      throw new RunError("limit_exceeded", `steps nest deeper than the limit of ${limits.stepDepth}`);
    }
    journal.pass(place, "start");
    if (host.stepStarted !== undefined) await host.stepStarted(place);
    output = await dispatch(step, place);
    bind(step, place, output);
  } catch (thrown) {
    // A container that an `end` has left early has done its work too.
    if (thrown instanceof Ended && thrown.result instanceof Value) bind(step, place, thrown.result);
    output = await recover(step, place, stopAt(path, thrown));
    scope.set(STEP_KEY + step.id, output);
  }
  journal.pass(place, "end");
  records.close(place.record, "succeeded", host.now(), output.encoded);
  if (host.stepSucceeded !== undefined) await host.stepSucceeded(place, output);
  return output;
}

function bind(step: Step, place: StepPlace, output: Value): void {
  place.scope.set(STEP_KEY + step.id, output);
  if (step.compensate !== undefined) place.undo.push({ site: { ...place, scope: place.scope.snapshot() } });
}

/** Gives the output of the step's `catch`, or else closes its record and throws. */
async function recover(step: Step, place: StepPlace, stop: Stop): Promise<Value> {
  const { record, execution } = place;
  const handler = step.catch;
  if (handler !== undefined && isCatchable(stop) && (handler.codes?.includes(stop.code) ?? true)) {
    record.error = { code: stop.code, message: stop.reason };
    const scope = place.scope.child(["error", Value.of({ ...record.error, step: stop.step })]);
    try {
      const output = await runSteps(handler.steps, inside(place, ["catch", "steps"], { scope }));
      record.fields.status_detail = "caught";
      return output;
    } catch (thrown) {
      stop = stopAt(place.path, thrown);
    }
  }
  const cause = stop instanceof Ended ? stop.result : stop;
  if (RunError.is(cause)) record.error = { code: cause.code, message: cause.reason };
  const status = RunError.is(cause) ? "failed" : Cancelled.is(cause) ? "cancelled" : "succeeded";
  execution.records.close(record, status, execution.host.now(), cause instanceof Value ? cause.encoded : undefined);
  throw stop;
}
