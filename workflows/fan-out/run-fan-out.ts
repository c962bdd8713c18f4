import { digestJson } from "../../contracts/digest-json.js";
import type { ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { limits } from "../../contracts/limits.js";
import { checkItemStep } from "../../definition/check-workflow.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import { kindOf, type Step } from "../../definition/kinds/index.js";
import { LIGHT } from "../../definition/kinds/kind.js";
import type { RunContext, StepContext } from "../context.js";
import { evaluateValue, wrongResult } from "../evaluate.js";
import { Value } from "../value.js";
import { produceStep } from "./produce-step.js";
import { itemScope } from "./run-item.js";
import { runShards } from "./run-shards.js";
import { Window } from "./window.js";

/** With no cap, this many items are in flight at most, or four shards if that is more. */
const OPEN_WINDOW = 10_000;

async function itemsOf(step: FanOutStep, ctx: RunContext): Promise<Json[]> {
  const checked = (items: unknown): unknown[] => {
    if (!Array.isArray(items)) throw wrongResult("over", "an array", items);
    if (items.length <= limits.items) return items;
    throw new RunError("limit_exceeded", `"over" gave ${items.length} items, over the limit of ${limits.items}`);
  };
  return (await evaluateValue(ctx, "over", step.over, "input", checked)).encoded.wire as Json[];
}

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
function shardSizeFor(samples: readonly Step[], stages: number, stated?: number): number {
  const weight = samples.length === 0 ? 1 : Math.max(LIGHT, weigh(samples) / samples.length);
  // Later stages cannot be seen before they run, so each counts as an ordinary call at least.
  const usual = Math.max(1, Math.floor(CALLS_IN_A_SHARD / (weight + Math.max(weight, 1) * (stages - 1))));
  return stated === undefined ? usual : Math.min(stated, LEEWAY * usual);
}

/** Sizes shards by the steps of three sample items. A sample whose `body` fails is skipped, and fails when it runs. */
async function chooseShardSize(step: FanOutStep, ctx: RunContext, items: Json[]): Promise<number> {
  const samples: Step[] = [];
  for (const index of new Set([0, items.length >> 1, items.length - 1])) {
    const scope = itemScope(ctx.scope, Value.ofWire(items[index] as Json), index);
    const sample = await produceStep(step, ctx, { scope, stage: 0 }).catch(() => undefined);
    if (checkItemStep(sample, ctx.path, new Set(), ctx.execution.checked).length === 0) samples.push(sample as Step);
  }
  return shardSizeFor(samples, step.kind === "map" ? 1 : step.stages.length, step.shardSize);
}

function countRepeats(items: Json[]): Record<number, number> {
  const seen = new Map<string, number>();
  const repeats: Record<number, number> = {};
  for (const [index, item] of items.entries()) {
    const key = digestJson(item);
    const before = seen.get(key) ?? 0;
    if (before > 0) repeats[index] = before;
    seen.set(key, before + 1);
  }
  return repeats;
}

const endKey = ({ path }: RunContext): string => `${path}/#ended`;

/** Whether the step stayed within `maxFailures` in the run that is being retried. Only then were its failures tolerated. */
async function endedBefore(ctx: RunContext, maxFailures: number): Promise<boolean> {
  const { journal } = ctx.execution;
  return (
    journal.canReuse(ctx) && (await journal.lookUp({ ...ctx, path: endKey(ctx) }, maxFailures)).entry !== undefined
  );
}

/**
 * Runs a `map` or a `pipeline`. Items never run in the step's own workflow: they are divided into shards, which are
 * children, so that no history grows with their number. `cap` is the most items in flight, or 0 for no cap.
 */
export async function runFanOut(step: FanOutStep, ctx: StepContext, cap: number): Promise<Value> {
  const items = await itemsOf(step, ctx);
  const counts: ItemCounts = { total: items.length, succeeded: 0, failed: 0 };
  if (step.onBudget === "stop") counts.skipped = 0;
  ctx.record.fields.counts = counts;

  let results = Value.list([]);
  if (items.length > 0) {
    const shardSize = await chooseShardSize(step, ctx, items);
    const window = cap > 0 ? cap : Math.max(OPEN_WINDOW, 4 * shardSize);
    const repeats = ctx.execution.run.options.cacheKey === undefined ? undefined : countRepeats(items);
    const retriesFailed = (step.maxFailures !== undefined && !(await endedBefore(ctx, step.maxFailures))) || undefined;
    const range = { from: 0, items, repeats, shardSize, window, slots: window, returnsSlots: false, retriesFailed };
    results = await runShards(step, ctx, { range, window: new Window(window), counts });
    if (step.maxFailures !== undefined)
      ctx.execution.journal.note(ctx, { step: endKey(ctx), inputs: step.maxFailures, output: Value.of(true).encoded });
  }
  if (step.onError !== "collect") return results;
  const { total: _, ...byStatus } = counts;
  return Value.record({ results, ...byStatus });
}
