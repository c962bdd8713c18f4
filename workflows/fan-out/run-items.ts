import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import { concurrently } from "../concurrently.js";
import type { RunContext } from "../context.js";
import { Value } from "../value.js";
import { runItem, skippedItem } from "./run-item.js";
import { runShards } from "./run-shards.js";
import type { RangeState } from "./shard.js";

/** Runs the items of one shard, each as soon as there is a slot for it. Returns their results in order. */
export async function runItems(step: FanOutStep, ctx: RunContext, state: RangeState): Promise<Value> {
  const { range, window, counts } = state;
  const { execution } = ctx;
  const results: Value[] = [];
  let rest = Value.list([]);

  await concurrently(
    ctx,
    async ({ cancellation, spawn, fail }) => {
      const shard: RunContext = { ...ctx, cancellation };
      for (const [offset, wire] of range.items.entries()) {
        const index = range.from + offset;
        while (window.free === 0) await window.next(cancellation);
        cancellation.throwIfCancelled();
        if (offset > 0 && (execution.pacer.fullness() >= 1 || execution.host.computeFullness() > 0)) {
          // The items are heavier than was guessed, so the rest go on in shards of the size that has just been filled.
          const remaining = {
            from: index,
            items: range.items.slice(offset),
            shardSize: offset,
            slots: 0,
            shared: true,
          };
          rest = await runShards(step, shard, { ...state, range: { ...range, ...remaining }, onFirstError: fail });
          return;
        }
        window.take(1);
        const item = { value: Value.ofWire(wire), index, repeat: range.repeats?.[index] };
        if (step.onBudget === "stop" && counts.skipped) {
          results[offset] = skippedItem(item, counts);
          window.give(1);
          continue;
        }
        spawn(
          runItem(step, shard, item, state).then((result) => {
            results[offset] = result;
            window.give(1);
            execution.notify("totalsChanged");
          }),
        );
      }
      state.onStarted?.();
    },
    state.onFirstError,
  );
  return Value.concat([Value.list(results), rest]);
}
