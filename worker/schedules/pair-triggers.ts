import { canonicalJson, type Json } from "../../contracts/json.js";
import { byteLength, clip, digest } from "../../contracts/text.js";

/** A manifest's trigger, or the schedule that stands for one. */
export interface Trigger {
  workflow: string;
  cron: string;
  timeZone: string;
  /** In wire form. */
  input: Json;
}

export interface Pairing {
  /** By schedule id: the triggers whose schedule is missing or differs. */
  write: Map<string, Trigger>;
  remove: string[];
}

const short = (name: string): string => (byteLength(name) <= 90 ? name : `${clip(name, 70)}${digest(name)}`);

/** Schedule ids are unique in a namespace, and two task queues may serve the same manifest, so ids name the queue. */
export const idPrefix = (taskQueue: string): string => `${short(taskQueue)}:`;

const textOf = (trigger: Trigger): string => canonicalJson({ ...trigger });

/**
 * Matches a manifest's triggers to the schedules that exist. Triggers have no ids, yet a paused schedule must stay
 * paused when other triggers are added, moved or removed. So a trigger keeps the schedule that equals it. An edited
 * trigger takes the most similar unmatched schedule of its workflow. Any other trigger gets a new schedule.
 */
export function pairTriggers(taskQueue: string, triggers: Trigger[], existing: Map<string, Trigger>): Pairing {
  const unmatched = new Map([...existing].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })));
  const write = new Map<string, Trigger>();
  const matchers: ((a: Trigger, b: Trigger) => boolean)[] = [
    (a, b) => textOf(a) === textOf(b),
    (a, b) => a.cron === b.cron,
    (a, b) => canonicalJson(a.input) === canonicalJson(b.input),
    () => true,
  ];
  let unpaired = triggers;
  for (const matches of matchers) {
    unpaired = unpaired.filter((trigger) => {
      const found = [...unmatched].find(
        ([, stored]) => stored.workflow === trigger.workflow && matches(stored, trigger),
      );
      if (found === undefined) return true;
      const [id, stored] = found;
      unmatched.delete(id);
      if (textOf(stored) !== textOf(trigger)) write.set(id, trigger);
      return false;
    });
  }
  for (const trigger of unpaired) {
    const first = idPrefix(taskQueue) + short(trigger.workflow);
    let id = first;
    for (let n = 2; existing.has(id) || write.has(id); n++) id = `${first}:${n}`;
    write.set(id, trigger);
  }
  return { write, remove: [...unmatched.keys()] };
}
