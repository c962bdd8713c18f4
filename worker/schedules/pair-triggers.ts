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

/** Schedules have one set of ids in a namespace, where two task queues may serve one manifest. */
export const idPrefix = (taskQueue: string): string => `${short(taskQueue)}:`;

const textOf = (trigger: Trigger): string => canonicalJson({ ...trigger });

/**
 * Triggers have no ids, and a pause must stay with its trigger when others are added, moved or dropped. So a trigger
 * keeps the schedule that equals it; an edited one takes a schedule of its workflow that is left over, the most alike
 * first; and only then is a schedule made.
 */
export function pairTriggers(taskQueue: string, triggers: Trigger[], existing: Map<string, Trigger>): Pairing {
  const spare = new Map([...existing].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })));
  const write = new Map<string, Trigger>();
  const likenesses: ((a: Trigger, b: Trigger) => boolean)[] = [
    (a, b) => textOf(a) === textOf(b),
    (a, b) => a.cron === b.cron,
    (a, b) => canonicalJson(a.input) === canonicalJson(b.input),
    () => true,
  ];
  let unpaired = triggers;
  for (const alike of likenesses) {
    unpaired = unpaired.filter((trigger) => {
      const found = [...spare].find(([, held]) => held.workflow === trigger.workflow && alike(held, trigger));
      if (found === undefined) return true;
      const [id, held] = found;
      spare.delete(id);
      if (textOf(held) !== textOf(trigger)) write.set(id, trigger);
      return false;
    });
  }
  for (const trigger of unpaired) {
    const first = idPrefix(taskQueue) + short(trigger.workflow);
    let id = first;
    for (let n = 2; existing.has(id) || write.has(id); n++) id = `${first}:${n}`;
    write.set(id, trigger);
  }
  return { write, remove: [...spare.keys()] };
}
