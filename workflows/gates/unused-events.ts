import type { UnusedEvent } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import { clip } from "../../contracts/text.js";
import { wireBytes } from "../../contracts/values.js";
import { BoundedList, type Excerpt } from "../execution/bounded-list.js";
import type { Execution } from "../execution/execution.js";
import { valueOrPreview } from "../execution/preview.js";
import type { Ticket } from "./held-answers.js";

/** The list is in a cancelled run's memo too, so it is kept short. */
const most = { events: 100, bytes: 16_000, payloadBytes: 1_000, nameBytes: 200 };

/** The events that a run has accepted and will never use, for `metadata.unused_events`. */
export class UnusedEvents {
  private readonly events = new BoundedList<UnusedEvent>(most.events);

  add({ answer, stored }: Ticket, reason: string): void {
    if (answer.kind !== "suspend") return;
    const [step, key, id] = [answer.step, answer.key, answer.id].map((name) => name && clip(name, most.nameBytes));
    const { payload: wire } = answer;
    const payload = stored
      ? { preview: "…", bytes: stored.bytes }
      : wire && valueOrPreview({ wire, bytes: wireBytes(wire) }, most.payloadBytes);
    const event = clip(answer.event, most.nameBytes);
    this.events.push(defined({ event, step, key, id, payload, reason: clip(reason, most.nameBytes) }));
  }

  publish(execution: Execution): void {
    const { entries, omitted } = this.events.project(most.bytes);
    if (entries.length === 0) return;
    execution.setMetadata("unused_events", entries);
    execution.setMetadata("unused_events_count", entries.length + omitted);
  }

  /** Returns `undefined` if there are none, as in most checkpoints. */
  save(): Excerpt<UnusedEvent> | undefined {
    const saved = this.events.project();
    return saved.entries.length === 0 ? undefined : saved;
  }

  restore(saved: Excerpt<UnusedEvent> | undefined): void {
    if (saved !== undefined) this.events.adopt(saved.entries, saved.omitted);
  }
}
