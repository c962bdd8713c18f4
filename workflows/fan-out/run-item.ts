import type { ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import { canonicalJson } from "../../contracts/json.js";
import { indexedPath } from "../../contracts/paths.js";
import { digest } from "../../contracts/text.js";
import { checkItemStep, invalidWorkflow } from "../../definition/check-workflow.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import { compensate, type UndoEntry } from "../compensation.js";
import { type BodyCall, inside, type RunContext } from "../context.js";
import { isCatchable, stopAt } from "../ended.js";
import { runStep } from "../run-step.js";
import { nextOf } from "../run-steps.js";
import type { Scope } from "../scope.js";
import { Value } from "../value.js";
import { produceStep } from "./produce-step.js";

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

/** Runs one item through every stage, a map having one. Under `collect`, gives its entry in `results`. */
export async function runItem(step: FanOutStep, shard: RunContext, item: Item, counts: ItemCounts): Promise<Value> {
  const { execution } = shard;
  const { value, index, repeat = 0 } = item;
  const path = indexedPath(shard.path, index);
  const cached = execution.run.options.cacheKey !== undefined && shard.cacheScope !== null;
  const cacheScope = cached
    ? `${shard.cacheScope}/${digest(canonicalJson(value.encoded.wire))}.${repeat}`
    : shard.cacheScope;
  const collect = step.onError === "collect";
  const undo: UndoEntry[] = [];
  const { journal } = execution;
  const rejected = (reason: Value): Value => Value.record({ status: "rejected", index, item: value, error: reason });
  // A retry does not try again what `collect` has tolerated, unless it is asked to, or forks there.
  if (collect && journal.canReuse(shard) && !execution.run.options.retryOf?.from?.startsWith(`${path}/`)) {
    const { entry } = await journal.lookUp({ ...shard, path }, value.encoded.wire);
    if (entry !== undefined) {
      counts.failed++;
      return rejected(new Value(entry.output));
    }
  }
  try {
    const ids = new Set<string>();
    let scope = itemScope(shard.scope, value, index);
    let prev: Value | undefined;
    for (let stage = 0; stage < (step.kind === "map" ? 1 : step.stages.length); stage++) {
      // The stage binds into a layer of its own, so that the call keeps the bindings that it was made with.
      const clock = { now: execution.host.now(), seed: `${execution.run.keySeed}\n${path}\n${stage}` };
      const call: BodyCall = { scope, stage, prev, clock };
      const produced = await produceStep(step, shard, call);
      const problems = checkItemStep(produced, path, ids, execution.checked);
      if (problems.length > 0) throw invalidWorkflow(problems);
      scope = scope.child();
      const ctx = inside(shard, [call], { path, scope, cacheScope, undo });
      prev = await runStep(produced, ctx);
      if (produced["~next"] !== undefined) await nextOf(produced, ctx, 1);
    }
    counts.succeeded++;
    return collect ? Value.record({ status: "fulfilled", index, value: prev }) : (prev as Value);
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    if (step.onBudget === "stop" && RunError.is(stop) && stop.code === "budget_exceeded") {
      execution.totals.add({ budgetStop: stop.toFailure() });
      return skippedItem(item, counts);
    }
    if (RunError.is(stop)) counts.failed++;
    if (!collect || !isCatchable(stop)) throw stop;
    await compensate(shard, undo.splice(0));
    const reason = Value.ofWire(stop.reason);
    journal.note(
      { ...shard, path },
      { step: path, inputs: value.encoded.wire, output: reason.encoded, tolerated: true },
    );
    return rejected(reason);
  } finally {
    for (const entry of undo) shard.undo.push(entry);
  }
}
