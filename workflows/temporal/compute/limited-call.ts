import { workflowInfo } from "@temporalio/workflow";
import { RunError } from "../../../contracts/errors.js";
import { limits } from "../../../contracts/limits.js";
import { asSelector } from "../../../definition/tool.js";
import { type FixedClock, withFixedClock } from "../../fixed-clock.js";
import { type Outcome, outcomeOf } from "./outcome.js";
import { collectGarbage, cpuTime, freeHeap, leastFreeHeap, realTime, runWithin } from "./thread.js";

/** The tries of {@link outcomeWithinHeap} together may pass its limit by this much. */
const SPARE_MS = 1_000;
/** About the most that a loop can allocate. */
const FASTEST_BYTES_PER_MS = 4_000_000;
/** Added to what a try has taken, since a short try says little about the rate. */
const MARGIN_BYTES = 24_000_000;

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
 * Like {@link outcomeWithin}, for a workflow whose last attempt may have ended its worker by filling the heap. Nothing can
 * stop a call for its memory, so it is made again and again, each time for as long as it would need to take half of what
 * is free. The first try assumes the fastest rate. On a heap of Node's usual size, most calls end within it.
 *
 * Each later try assumes the rate of the one before, which must therefore never read too low. So it counts the heap at
 * its fullest, starts with no garbage that could be freed meanwhile, and counts only the time that it had a processor.
 */
export function outcomeWithinHeap(ms: number, call: () => unknown, clock?: FixedClock): Outcome | "memory" | undefined {
  const endsAt = realTime() + ms + SPARE_MS;
  let free = freeHeap();
  let mostFree = free;
  let bytesPerMs = FASTEST_BYTES_PER_MS;
  for (let isFirst = true; realTime() < endsAt; isFirst = false) {
    const [startedAt, cpuBefore] = [realTime(), cpuTime()];
    const tryMs = Math.max(1, Math.min(ms, endsAt - startedAt, free / 2 / bytesPerMs));
    let outcome: Outcome | undefined;
    const left = leastFreeHeap(() => {
      outcome = outcomeWithin(tryMs, call, clock);
    });
    if (outcome !== undefined) return outcome;
    const ranMs = Math.min(realTime() - startedAt, cpuTime() - cpuBefore);
    // The first try may have run among the garbage of others, so it is not judged.
    if (!isFirst && left < (mostFree * 2) / 3) return "memory";
    if (tryMs >= Math.min(ms, endsAt - realTime())) break;

    const before = free;
    collectGarbage();
    free = freeHeap();
    mostFree = Math.max(mostFree, free);
    bytesPerMs = Math.min(FASTEST_BYTES_PER_MS, (Math.max(before, free) - left + MARGIN_BYTES) / ranMs);
  }
  return undefined;
}
