import type { StepRecord } from "../../contracts/envelope.js";
import type { RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";

export type StepEvent = Extract<RunEventData, { type: "step_started" | "step_ended" }>;

export const keyOf = ({ type, step }: StepEvent): string => digest(`${type} ${step}`);

/** Returns a path and each prefix of it that could be the path of an enclosing step. */
function pathAndAncestors(path: string): string[] {
  return [...[...path.matchAll(/[/[]/g)].map(({ index }) => path.slice(0, index)), path];
}

/**
 * Returns the start and end events of these records, in order. The clock does not advance within a workflow task, so
 * many events share a time. Among those, starts keep the records' order, and a step's end follows the last start inside
 * it. The order depends on the records alone, so it is the same after the run has closed as while it was open.
 */
export function stepEvents(records: readonly StepRecord[]): StepEvent[] {
  const lastStart = new Map<string, number>();
  for (const [index, { id, started_at }] of records.entries()) {
    for (const path of pathAndAncestors(id)) lastStart.set(`${started_at} ${path}`, index);
  }
  const ranked: { event: StepEvent; after: number; order: number }[] = [];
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

/**
 * Returns the events after the one with the key `last` and the time `at`. If that event's record has been dropped, the
 * other events of that time are skipped too.
 */
export function eventsAfter(events: StepEvent[], { at, last }: { at: number; last: string }): StepEvent[] {
  const instant = new Date(at).toISOString();
  const found = events.findIndex((event) => event.at === instant && keyOf(event) === last);
  return found === -1 ? events.filter((event) => event.at > instant) : events.slice(found + 1);
}
