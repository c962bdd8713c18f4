import type { FanOutStep } from "../../contracts/steps.js";
import { concurrently } from "../concurrently.js";
import type { Place } from "../place.js";
import { Value } from "../value.js";
import { runItem, skippedItem } from "./run-item.js";
import type { Share } from "./run-range.js";

/** Runs the items of one shard, each as soon as there is a slot for it. Gives their results in order. */
export async function runItems(step: FanOutStep, place: Place, share: Share): Promise<Value> {
  const { range, window, counts } = share;
  const { execution } = place;
  const results = new Array<Value>(range.items.length);

  await concurrently(
    place.cancellation,
    async ({ cancellation, spawn }) => {
      const shard: Place = { ...place, cancellation };
      for (const [offset, wire] of range.items.entries()) {
        while (window.take(1) === 0) await window.next(cancellation);
        cancellation.throwIfCancelled();
        const item = {
          value: Value.ofWire(wire),
          index: range.from + offset,
          repeat: range.repeats?.[range.from + offset],
        };
        if (step.onBudget === "stop" && counts.skipped) {
          results[offset] = skippedItem(item, counts);
          window.give(1);
          continue;
        }
        spawn(
          runItem(step, shard, item, counts).then((result) => {
            results[offset] = result;
            window.give(1);
            execution.reporter?.progressed();
          }),
        );
      }
      share.onStarted?.();
    },
    share.onFirstError,
  );
  return Value.list(results);
}
