import type { Step } from "../../definition/kinds/index.js";
import { kindOf } from "../../definition/kinds/index.js";
import { LIGHT } from "../../definition/kinds/kind.js";

/** How many tool calls a shard is sized for: at about six events each, its history stays small. */
const CALLS_IN_A_SHARD = 400;

/** Estimates the history that steps leave, in tool calls. If the estimate is too low, segments take the excess. */
function weigh(steps: readonly Step[] = []): number {
  return steps.reduce((total, step) => {
    const onFailure = weigh(step.catch?.steps) / 2 + (step.compensate === undefined ? 0 : 1);
    return total + (onFailure + kindOf(step).weight(step, weigh));
  }, 0);
}

/**
 * A stated `shardSize` may be at most this many times the computed one, since all of a shard's items may start at once.
 */
const LEEWAY = 4;

/** How many items go in a shard, if each has `stages` steps like these. */
export function shardSizeFor(samples: readonly Step[], stages: number, stated?: number): number {
  const weight = samples.length === 0 ? 1 : Math.max(LIGHT, weigh(samples) / samples.length);
  // Later stages cannot be seen before they run, so each counts as an ordinary call at least.
  const usual = Math.max(1, Math.floor(CALLS_IN_A_SHARD / (weight + Math.max(weight, 1) * (stages - 1))));
  return stated === undefined ? usual : Math.min(stated, LEEWAY * usual);
}
