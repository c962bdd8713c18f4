import { workflowInfo } from "@temporalio/workflow";
import { RunError } from "../../../contracts/errors.js";
import { limits } from "../../../contracts/limits.js";
import { asSelector } from "../../../definition/tool.js";
import { type FixedClock, withFixedClock } from "../../fixed-clock.js";
import { type Outcome, outcomeOf } from "./outcome.js";
import { runWithin } from "./thread.js";

/** The time that a workflow task has. One that has been given more must still leave the others on its thread enough. */
export const taskMs = (): number => Math.min(workflowInfo().taskTimeoutMs, 2 * limits.selectorMs);

export const callLimitMs = (): number => Math.ceil(taskMs() / 2);

export function tooSlow(field: string): RunError {
  const advice = "Look for an endless loop or a regular expression that backtracks, or move the work to a tool.";
  const reason = `"${field}" did not return within the limit of ${callLimitMs() / 1_000} s. ${advice}`;
  return new RunError("limit_exceeded", reason, { data: { selector: field } });
}

/** Makes the call, or returns `undefined` if it had to be stopped after `ms`. */
export function outcomeWithin(ms: number, call: () => unknown, clock?: FixedClock): Outcome | undefined {
  let outcome: Outcome | undefined;
  const limited = (): boolean =>
    runWithin(Math.ceil(ms), () => {
      outcome = outcomeOf(call);
    });
  // A call that is stopped runs no `finally`, so what it may have set is put back from out here.
  const { Date: RealDate, Math: realMath } = globalThis;
  asSelector(() => (clock === undefined ? limited() : withFixedClock(clock, limited)));
  Object.assign(globalThis, { Date: RealDate, Math: realMath });
  return outcome;
}
