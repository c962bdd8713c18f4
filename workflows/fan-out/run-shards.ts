import type { ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import { type PackedSites, packSites } from "../children/pack.js";
import type { ChildProgress, ItemRange } from "../children/protocol.js";
import { childId, resultOf, runChild } from "../children/run-child.js";
import { concurrently, type WorkGroup } from "../concurrently.js";
import type { RunContext } from "../context.js";
import { Value } from "../value.js";
import { countFailures } from "./max-failures.js";
import { skippedItem } from "./run-item.js";
import type { RangeState } from "./shard.js";

/** The most children of one workflow in a fan-out's tree. Each may send it some tens of signals. */
const BRANCHING = 16;

/** What the parent knows of one child's slots and counts. */
interface ShardAccount {
  name: string;
  /** The slots that it holds. */
  held: number;
  /** The most slots that it could still use. */
  wanted: number;
  /** Its counts as they were last added to the step's. */
  counted?: ItemCounts;
}

/** Divides a range into at most {@link BRANCHING} parts, each of a whole number of shards. */
function divide(range: ItemRange): ItemRange[] {
  const { from, items, repeats, shardSize } = range;
  const size = shardSize * Math.ceil(items.length / shardSize / BRANCHING);
  const count = Math.ceil(items.length / size);
  return Array.from({ length: count }, (_, part) => {
    const start = from + part * size;
    const own =
      repeats && Object.entries(repeats).filter(([index]) => Number(index) >= start && Number(index) < start + size);
    return {
      ...range,
      from: start,
      items: items.slice(part * size, (part + 1) * size),
      repeats: own && Object.fromEntries(own),
      returnsSlots: range.returnsSlots || (part < count - 1 && range.slots < items.length),
      shared: range.shared || count > 1,
    };
  });
}

/**
 * Runs a range of items in children, with no more items in flight than the window has slots.
 *
 * All free slots go to the newest child, until it has started all its items. From then on it returns a slot for each
 * item that ends, and the returned slots start the next child. So a slow or parked item keeps one slot, and never holds
 * up the rest.
 */
export async function runShards(step: FanOutStep, ctx: RunContext, state: RangeState): Promise<Value> {
  const { window, counts } = state;
  const results: Value[] = [];

  await concurrently(
    ctx,
    async (group) => {
      const here: RunContext = { ...ctx, cancellation: group.cancellation };
      const site = await packSites(here, [ctx]);
      for (const [position, part] of divide(state.range).entries()) {
        while (window.free === 0) await window.next(group.cancellation);
        group.cancellation.throwIfCancelled();
        if (step.onBudget === "stop" && counts.skipped) {
          results[position] = Value.list(
            part.items.map((wire, i) => skippedItem({ value: Value.ofWire(wire), index: part.from + i }, counts)),
          );
          continue;
        }
        const slots = window.take(part.items.length);
        const name = `${ctx.path}[${part.from}-${part.from + part.items.length - 1}]`;
        const account: ShardAccount = { name, held: slots, wanted: part.items.length - slots };
        const failedBefore =
          step.maxFailures === undefined ? undefined : (state.range.failedBefore ?? 0) + counts.failed;
        group.spawn(
          runPart(step, here, state, group, { ...part, slots, failedBefore }, account, site).then((result) => {
            results[position] = result;
          }),
        );
        await supplySlots(here, state, account);
      }
      state.onStarted?.();
    },
    state.onFirstError,
  );
  return Value.concat(results);
}

/** Passes slots on to a child as they become free, for as long as it has items to start. */
async function supplySlots(ctx: RunContext, { window }: RangeState, account: ShardAccount): Promise<void> {
  while (account.wanted > 0) {
    const slots = window.take(account.wanted);
    if (slots === 0) {
      await window.next(ctx.cancellation);
      continue;
    }
    account.held += slots;
    account.wanted -= slots;
    ctx.execution.children.sendSlots(childId(ctx, account.name), slots);
  }
}

async function runPart(
  step: FanOutStep,
  ctx: RunContext,
  state: RangeState,
  group: WorkGroup,
  range: ItemRange,
  account: ShardAccount,
  site: PackedSites,
): Promise<Value> {
  const { window, counts } = state;
  const takeBack = (slots: number): void => {
    account.held -= slots;
    account.wanted = 0;
    window.give(slots);
  };
  const count = ({ counts: now, latestFailure }: ChildProgress): void => {
    const failedBefore = counts.failed;
    for (const key of ["succeeded", "failed", "skipped"] as const) {
      const change = (now?.[key] ?? 0) - (account.counted?.[key] ?? 0);
      if (change !== 0) counts[key] = (counts[key] ?? 0) + change;
    }
    account.counted = now;
    ctx.execution.notify("totalsChanged");
    const excess = counts.failed > failedBefore && countFailures(step, ctx, state, latestFailure);
    if (excess) group.fail(excess);
  };

  const { outcome } = await runChild(ctx, {
    name: account.name,
    type: `${ctx.workflow}:${step.id}`,
    work: { type: "items", range },
    site,
    onMessage(message) {
      if (message.type === "failing") group.fail(RunError.from(message.error));
      if (message.type !== "progress") return;
      count(message.progress);
      if (message.slots !== undefined) takeBack(message.slots);
    },
  });
  // A shard's own error says more than its counts do.
  if (step.maxFailures !== undefined && outcome.error !== undefined) group.fail(RunError.from(outcome.error));
  count(outcome.progress);
  const result = resultOf(ctx, outcome);
  takeBack(account.held);
  return result;
}
