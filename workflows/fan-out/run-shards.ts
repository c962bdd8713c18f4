import type { ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { FanOutStep } from "../../contracts/steps.js";
import { type PackedSites, packSites } from "../children/pack.js";
import type { ItemRange, Progress } from "../children/protocol.js";
import { childId, resultOf, runChild } from "../children/run-child.js";
import { type Crew, concurrently } from "../concurrently.js";
import type { Place } from "../place.js";
import { Value } from "../value.js";
import { skippedItem } from "./run-item.js";
import type { Share } from "./run-range.js";

/** The most children of one workflow in a fan-out's tree. Each may send it some tens of signals. */
const BRANCHING = 16;

/** A child, and what it owes. */
interface Loan {
  name: string;
  /** The slots that it holds. */
  held: number;
  /** The most slots that it could still use. */
  wanted: number;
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
 * Runs a range in children, under one window. Every free slot goes to the latest child, until that has started all
 * its items. It then returns slots as its items end, and they start the next child. So an item that is slow or parked
 * holds one slot, and no more.
 */
export async function runShards(step: FanOutStep, place: Place, share: Share): Promise<Value> {
  const { window, counts } = share;
  const results: Value[] = [];

  await concurrently(
    place.cancellation,
    async (crew) => {
      const site = await packSites({ ...place, cancellation: crew.cancellation }, [place]);
      for (const [position, part] of divide(share.range).entries()) {
        while (window.free === 0) await window.next(crew.cancellation);
        crew.cancellation.throwIfCancelled();
        if (step.onBudget === "stop" && counts.skipped) {
          results[position] = Value.list(
            part.items.map((wire, i) => skippedItem({ value: Value.ofWire(wire), index: part.from + i }, counts)),
          );
          continue;
        }
        const slots = window.take(part.items.length);
        const name = `${place.path}[${part.from}-${part.from + part.items.length - 1}]`;
        const loan: Loan = { name, held: slots, wanted: part.items.length - slots };
        crew.spawn(
          runPart(step, place, share, crew, { ...part, slots }, loan, site).then((result) => {
            results[position] = result;
          }),
        );
        await feed(place, share, crew, loan);
      }
      share.onStarted?.();
    },
    share.onFirstError,
  );
  return Value.concat(results);
}

/** Passes slots on to a child as they become free, for as long as it has items to start. */
async function feed(place: Place, { window }: Share, { cancellation }: Crew, loan: Loan): Promise<void> {
  while (loan.wanted > 0) {
    const slots = window.take(loan.wanted);
    if (slots === 0) {
      await window.next(cancellation);
      continue;
    }
    loan.held += slots;
    loan.wanted -= slots;
    const id = childId(place, loan.name);
    const child = place.execution.children.get(id);
    if (child !== undefined) child.progress = { ...child.progress, parked: false };
    place.execution.outbox.post(id, { type: "slots", slots });
  }
}

async function runPart(
  step: FanOutStep,
  place: Place,
  { window, counts }: Share,
  crew: Crew,
  range: ItemRange,
  loan: Loan,
  site: PackedSites,
): Promise<Value> {
  const repay = (slots: number): void => {
    loan.held -= slots;
    loan.wanted = 0;
    window.give(slots);
  };
  const count = ({ counts: now }: Progress): void => {
    for (const key of ["succeeded", "failed", "skipped"] as const) {
      const change = (now?.[key] ?? 0) - (loan.counted?.[key] ?? 0);
      if (change !== 0) counts[key] = (counts[key] ?? 0) + change;
    }
    loan.counted = now;
    place.execution.reporter?.progressed();
  };

  const here: Place = { ...place, cancellation: crew.cancellation };
  const { outcome } = await runChild(here, {
    name: loan.name,
    type: `${place.workflow}:${step.id}`,
    work: { type: "items", range },
    site,
    onNote(note) {
      if (note.type === "failing") crew.fail(RunError.from(note.error));
      if (note.type !== "progress") return;
      count(note.progress);
      if (note.slots !== undefined) repay(note.slots);
    },
  });
  count(outcome.progress);
  const result = resultOf(here, outcome);
  repay(loan.held);
  return result;
}
