import { RunError } from "../../contracts/errors.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { RunContext } from "../context.js";
import type { RangeState } from "./shard.js";

/**
 * Call this when more items of a range have failed. It returns the step's error once the failures that this workflow knows
 * of are too many. Until then it has the parent told, since only the top of the tree knows of them all.
 */
export function countFailures(
  { maxFailures }: FanOutStep,
  { path }: RunContext,
  state: RangeState,
  latest: string | undefined,
): RunError | undefined {
  if (maxFailures === undefined) return undefined;
  if ((state.range.failedBefore ?? 0) + state.counts.failed <= maxFailures) return void state.onFailures?.(latest);
  const reason = `more items have failed than the ${maxFailures} that "maxFailures" allows`;
  return new RunError("max_failures", latest === undefined ? reason : `${reason}. The latest: ${latest}`, {
    step: path,
  });
}
