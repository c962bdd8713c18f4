import { digestJson } from "../../contracts/digest-json.js";
import { ITEM_RECORD, type ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import { indexedPath } from "../../contracts/paths.js";
import { clip } from "../../contracts/text.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import { compensate, type UndoEntry } from "../compensation.js";
import type { RunContext } from "../context.js";
import { isCatchable, isUnforeseen, stopAt } from "../ended.js";
import type { Execution } from "../execution/execution.js";
import type { Scope } from "../scope.js";
import { dropLeftovers } from "../upgrade/leftovers.js";
import { unknownValue } from "../upgrade/unknown.js";
import { Value } from "../value.js";
import { countFailures } from "./max-failures.js";
import { runStages } from "./run-stages.js";
import type { RangeState } from "./shard.js";

export interface Item {
  value: Value;
  index: number;
  /** How many equal items come before it. */
  repeat?: number;
}

export function itemScope(enclosing: Scope, item: Value, index: number): Scope {
  return enclosing.child(["item", item], ["index", Value.ofWire(index)]);
}

export function skippedItem({ value, index }: Item, counts: ItemCounts): Value {
  counts.skipped = (counts.skipped ?? 0) + 1;
  return Value.record({ status: "skipped", index, item: value });
}

/** Gives an item a record of its own, if it has failed and no record of a step says so. */
function recordFailure({ records }: Execution, path: string, error: RunError, reused?: true): void {
  const record = records.open(path, ITEM_RECORD);
  record.fields.reused = reused;
  records.close(record, error);
}

/** Runs one item through every stage, a map having one. Under `collect`, gives its entry in `results`. */
export async function runItem(step: FanOutStep, shard: RunContext, item: Item, state: RangeState): Promise<Value> {
  const { execution } = shard;
  const { counts, range } = state;
  const { value, index, repeat = 0 } = item;
  const path = indexedPath(shard.path, index);
  const cached = execution.run.options.cacheKey !== undefined && shard.cacheScope !== null;
  const cacheScope = cached ? `${shard.cacheScope}/${digestJson(value.encoded.wire)}.${repeat}` : shard.cacheScope;
  const collect = step.onError === "collect";
  const undo: UndoEntry[] = [];
  const { journal, follower, planner } = execution;
  const rejected = (reason: Value): Value => Value.record({ status: "rejected", index, item: value, error: reason });
  // A retry does not try again what `collect` has tolerated, unless it is asked to, or forks there.
  const isRetried = journal.isRetrying(shard) && !execution.run.options.retryOf?.from?.startsWith(`${path}/`);
  if (collect && (follower !== undefined || isRetried)) {
    const here = { ...shard, path };
    const inputs = value.encoded.wire;
    const followed = follower && (await follower.lookUp(here, { step: path, inputs }, "item")).entry;
    const entry = followed ?? (isRetried ? (await journal.lookUpRetried(here, inputs)).entry : undefined);
    // The entry is replaced by one that matches no item, or a later retry would take it for this run's.
    if (entry !== followed && range.retriesFailed)
      journal.note(shard, { step: path, inputs: { $perdure: "retried" }, output: Value.of(undefined).encoded });
    else if (entry !== undefined) {
      planner?.found({ step: path, is: "kept" });
      counts.failed++;
      const reason = typeof entry.output.wire === "string" ? entry.output.wire : "the item has failed before";
      recordFailure(execution, path, new RunError("step_failed", reason), true);
      const excess = countFailures(step, shard, state, undefined);
      if (excess !== undefined) throw excess;
      return rejected(new Value(entry.output));
    }
  }
  try {
    const ctx = { ...shard, path, scope: itemScope(shard.scope, value, index), cacheScope, undo };
    const output = await runStages(step, ctx, { stage: 0, ids: new Set() });
    counts.succeeded++;
    return collect ? Value.record({ status: "fulfilled", index, value: output }) : output;
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    if (isUnforeseen(stop)) {
      planner?.found({ step: path, is: "undecided" });
      return unknownValue();
    }
    planner?.failed(path, stop);
    if (step.onBudget === "stop" && RunError.is(stop) && stop.code === "budget_exceeded") {
      execution.totals.add({ budgetStop: stop.toFailure() });
      return skippedItem(item, counts);
    }
    if (RunError.is(stop)) counts.failed++;
    if (RunError.is(stop) && stop.step === path) recordFailure(execution, path, stop);
    if (!collect || !isCatchable(stop)) throw stop;
    const excess = countFailures(step, shard, state, clip(stop.message, 500));
    if (excess !== undefined) throw excess;
    await compensate(shard, undo.splice(0), [path]);
    const reason = Value.ofWire(stop.reason);
    journal.note(
      { ...shard, path },
      { step: path, inputs: value.encoded.wire, output: reason.encoded, tolerated: true },
    );
    return rejected(reason);
  } finally {
    for (const entry of undo) shard.undo.push(entry);
    dropLeftovers(execution, path);
  }
}
