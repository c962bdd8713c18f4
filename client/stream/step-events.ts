import type { StepRecord } from "../../contracts/envelope.js";
import type { RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";

export type StepHappening = Extract<RunEventData, { type: "step_started" | "step_ended" }>;

export const keyOf = ({ type, step }: StepHappening): string => digest(`${type} ${step}`);

/** A path, and every start of it that could be the path of a step around it. */
function lineOf(path: string): string[] {
  return [...[...path.matchAll(/[/[]/g)].map(({ index }) => path.slice(0, index)), path];
}

/**
 * The starts and ends of these records, in order. Time stands still within a workflow task, so many share an instant.
 * There, starts keep the records' order, and a step's end follows the last start inside it. The order rests on the
 * records alone, so a closed run's envelope gives the same one as the run did while it was open.
 */
export function stepEvents(records: readonly StepRecord[]): StepHappening[] {
  const lastStart = new Map<string, number>();
  for (const [index, { id, started_at }] of records.entries()) {
    for (const path of lineOf(id)) lastStart.set(`${started_at} ${path}`, index);
  }
  const ranked: { event: StepHappening; after: number; order: number }[] = [];
  for (const [index, { output: _, ...record }] of records.entries()) {
    const { id: step, type: kind, started_at, ended_at } = record;
    ranked.push({ event: { type: "step_started", step, at: started_at, kind }, after: index, order: 0 });
    if (ended_at === undefined) continue;
    const after = lastStart.get(`${ended_at} ${step}`) ?? -1;
    ranked.push({ event: { type: "step_ended", step, at: ended_at, record }, after, order: records.length - index });
  }
  const byTime = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
  ranked.sort((a, b) => byTime(a.event.at, b.event.at) || a.after - b.after || a.order - b.order);
  return ranked.map(({ event }) => event);
}

/** Those that follow the event `last` of the instant `at`. If its record is gone, so is the rest of that instant. */
export function eventsAfter(events: StepHappening[], { at, last }: { at: number; last: string }): StepHappening[] {
  const instant = new Date(at).toISOString();
  const found = events.findIndex((event) => event.at === instant && keyOf(event) === last);
  return found === -1 ? events.filter((event) => event.at > instant) : events.slice(found + 1);
}
