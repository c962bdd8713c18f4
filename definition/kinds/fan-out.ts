import { callable, integerFrom, oneOf, required } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import type { MapStep } from "./map.js";
import type { PipelineStep } from "./pipeline.js";

// What `map` and `pipeline` have in common.

export interface FanOutBase extends StepBase {
  over: Selector;
  /** `"collect"` runs every item and binds a {@link TolerantFanOutResult}. Default: the first failure ends the step. */
  onError?: "throw" | "collect";
  /** With `"collect"`: at the run's cap, skip the remaining items and let later steps that spend nothing run. */
  onBudget?: "stop";
  /** With `"collect"`: once more items than this have failed, the step fails with `max_failures`. */
  maxFailures?: number;
  /** How many items share one child workflow. */
  shardSize?: number;
}

export type FanOutStep = MapStep | PipelineStep;

export type ItemResult<Value = unknown, Item = unknown> =
  | { status: "fulfilled"; index: number; value: Value }
  | { status: "rejected"; index: number; item: Item; error: string }
  | { status: "skipped"; index: number; item: Item };

export interface TolerantFanOutResult<Value = unknown, Item = unknown> {
  results: ItemResult<Value, Item>[];
  succeeded: number;
  failed: number;
  /** Present under `onBudget: "stop"`. */
  skipped?: number;
}

export const fanOutRules = {
  over: required(callable),
  onError: oneOf("throw", "collect"),
  onBudget: oneOf("stop"),
  maxFailures: integerFrom(0),
  shardSize: integerFrom(1),
};

export function fanOutConflict({ onBudget, onError, maxFailures }: FanOutBase): string | undefined {
  if (onError === "collect") return undefined;
  if (maxFailures !== undefined) return '"maxFailures" needs "onError": "collect"';
  return onBudget === "stop" ? '"onBudget": "stop" needs "onError": "collect"' : undefined;
}
