import type { ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { ItemRange } from "../children/protocol.js";
import type { RunContext } from "../context.js";
import type { Value } from "../value.js";
import { runItems } from "./run-items.js";
import { runShards } from "./run-shards.js";
import { Window } from "./window.js";

/** The part of a fan-out that one workflow sees to. */
export interface RangeState {
  range: ItemRange;
  window: Window;
  /** Kept up to date as items end. */
  counts: ItemCounts;
  /** Every item of the range has been given its slot. */
  onStarted?(): void;
  onFirstError?(error: unknown): void;
}

/** A child's share of a fan-out: a shard runs its items, and a larger range divides them among children. */
export function runRange(step: FanOutStep, ctx: RunContext, range: ItemRange): Promise<Value> {
  const { execution } = ctx;
  const { reporter } = execution;
  const window = new Window(range.slots + execution.earlySlots);
  execution.onSlots = (slots) => window.give(slots);
  execution.counts = { total: range.items.length, succeeded: 0, failed: 0 };

  const state: RangeState = {
    range,
    window,
    counts: execution.counts,
    onStarted() {
      if (!range.returnsSlots || reporter === undefined) return;
      reporter.takeSlots = () => window.take(window.free);
      window.onFree = () => reporter.slotsFreed(window.free * 32 >= range.window);
      if (window.free > 0) window.onFree();
    },
    // Other shards must start no new item while this one waits for its own to stop.
    onFirstError(error) {
      reporter?.stop();
      if (RunError.is(error) && range.shared)
        execution.tellParent({ type: "failing", from: execution.host.runId, error: error.toFailure() });
    },
  };
  return range.items.length <= range.shardSize ? runItems(step, ctx, state) : runShards(step, ctx, state);
}
