import { workflowInfo } from "@temporalio/workflow";
import { RunError } from "../../../contracts/errors.js";
import { limits } from "../../../contracts/limits.js";
import { asSelector } from "../../../definition/tool.js";
import { type FixedClock, withFixedClock } from "../../fixed-clock.js";
import { type Outcome, outcomeOf } from "./outcome.js";
import { freeHeap, realTime, runWithin } from "./thread.js";

/** The tries of {@link outcomeWithinHeap} grow from `first` to `lastShort`, and together may pass its limit by `spare`. */
const TRY_MS = { first: 15, lastShort: 200, spare: 1_000 };

/** The time that a workflow task has. One that has been given more must still leave the others on its thread enough. */
export const taskMs = (): number => Math.min(workflowInfo().taskTimeoutMs, 2 * limits.selectorMs);

export const callLimitMs = (): number => Math.ceil(taskMs() / 2);

export function tooSlow(field: string): RunError {
  const advice = "Look for an endless loop or a regular expression that backtracks, or move the work to a tool.";
  const reason = `"${field}" did not return within the limit of ${callLimitMs() / 1_000} s. ${advice}`;
  return new RunError("limit_exceeded", reason, { data: { selector: field } });
}

export function tooLarge(field: string): RunError {
  const reason = `"${field}" did not return before it had taken a third of the worker's free memory. Look for an endless loop, or move the work to a tool.`;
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

/**
 * Like {@link outcomeWithin}, for a task whose last attempt may have ended its worker by filling the heap. Nothing can
 * watch a heap from outside, so the call is made for longer and longer, as far as the heap's growth so far allows.
 */
export function outcomeWithinHeap(ms: number, call: () => unknown, clock?: FixedClock): Outcome | "memory" | undefined {
  const [endsAt, free] = [realTime() + ms + TRY_MS.spare, freeHeap()];
  let bytesPerMs = 0;
  for (let tryMs = TRY_MS.first; ; ) {
    const before = freeHeap();
    const outcome = outcomeWithin(tryMs, call, clock);
    if (outcome !== undefined) return outcome;
    const after = freeHeap();
    if (after < (free * 2) / 3) return "memory";
    const leftMs = Math.min(ms, endsAt - realTime());
    if (leftMs <= tryMs) return undefined;
    bytesPerMs = Math.max(bytesPerMs, (before - after) / tryMs);
    const safeMs = Math.max(1.5 * tryMs, free / 2 / bytesPerMs);
    tryMs = Math.min(leftMs, safeMs, tryMs < TRY_MS.lastShort ? 2.5 * tryMs : ms);
  }
}
