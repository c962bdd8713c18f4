import type { Answer, PendingGate, Receipt } from "../../contracts/gates.js";
import { limits } from "../../contracts/limits.js";
import type { Encoded } from "../../contracts/values.js";

/** An answer on its way to a gate. `settle` sends its sender a receipt; only the first call has any effect. */
export interface Ticket {
  number: number;
  answer: Answer;
  /** The whole of a large answer, as JSON text in storage. `answer` then lacks its payload or its value. */
  stored?: Encoded;
  /** The run has kept it for a gate, so an event that is refused from now on is listed as unused. */
  wasHeld?: true;
  settle(receipt: Receipt): void;
}

/** Tickets in the order they came. One that is no longer held is passed over when it reaches the front. */
interface Queue {
  tickets: Ticket[];
  front: number;
}

/** The queues in which an answer waits: that of its step, or else those of its event, with its key and without. */
function queuesOf(answer: Answer): string[] {
  if (answer.kind === "approval" || answer.step !== undefined) return [`step ${answer.step}`];
  const { event, key } = answer;
  return key === undefined ? [eventQueue(event)] : [eventQueue(event), eventQueue(event, key)];
}

const eventQueue = (event: string, key?: string): string => JSON.stringify([event, key]);

/** The answers whose gates have not opened. Holding one, and finding one for a gate, cost the same however many there are. */
export class HeldAnswers {
  /** What each held ticket counts toward `limits.heldBytes`, which is nothing for a large one. */
  private readonly sizes = new Map<Ticket, number>();
  private readonly queues = new Map<string, Queue>();
  private readonly eventIds = new Set<string>();
  private bytes = 0;

  get size(): number {
    return this.sizes.size;
  }

  /** Oldest first. */
  all(): Ticket[] {
    return [...this.sizes.keys()].sort(byAge);
  }

  hasEvent(id: string): boolean {
    return this.eventIds.has(id);
  }

  /** The limit that leaves no room for another answer, if one has been reached. */
  get limitReached(): string | undefined {
    if (this.size >= limits.heldAnswers) return `${limits.heldAnswers} answers`;
    return this.bytes >= limits.heldBytes ? `${limits.heldBytes >> 20} MiB of answers` : undefined;
  }

  /** The answers that are too large for a checkpoint to carry whole. */
  large(): Ticket[] {
    return [...this.sizes].flatMap(([ticket, bytes]) => (bytes === 0 && ticket.stored === undefined ? [ticket] : []));
  }

  add(ticket: Ticket): void {
    const { answer, number } = ticket;
    ticket.wasHeld = true;
    const { length } = JSON.stringify(answer);
    const bytes = length > limits.inlineBytes ? 0 : length;
    this.sizes.set(ticket, bytes);
    this.bytes += bytes;
    if (answer.kind === "suspend" && answer.id !== undefined) this.eventIds.add(answer.id);
    for (const name of queuesOf(answer)) {
      const queue = this.queues.get(name) ?? { tickets: [], front: 0 };
      this.queues.set(name, queue);
      // An event goes back to its place if its gate closed without taking it.
      const place = queue.tickets.findLastIndex((other) => other.number < number) + 1;
      queue.tickets.splice(Math.max(place, queue.front), 0, ticket);
    }
  }

  remove(ticket: Ticket): void {
    const { answer } = ticket;
    this.bytes -= this.sizes.get(ticket) ?? 0;
    this.sizes.delete(ticket);
    if (answer.kind === "suspend" && answer.id !== undefined) this.eventIds.delete(answer.id);
    for (const name of queuesOf(answer)) this.trim(name);
  }

  /** The answers that name this gate, and the first of each event that it listens for. Oldest first. */
  candidatesFor({ step, on = [], key }: PendingGate): Ticket[] {
    const named = this.queues.get(`step ${step}`);
    const firsts = on.flatMap((event) => {
      const queue = this.queues.get(eventQueue(event, key));
      return queue?.tickets[queue.front] ?? [];
    });
    return [...new Set([...(named?.tickets.slice(named.front) ?? []), ...firsts])].sort(byAge);
  }

  private trim(name: string): void {
    const queue = this.queues.get(name) as Queue;
    const { tickets } = queue;
    while (queue.front < tickets.length && !this.sizes.has(tickets[queue.front] as Ticket)) queue.front++;
    if (queue.front === tickets.length) this.queues.delete(name);
    else if (queue.front > tickets.length / 2) this.queues.set(name, { tickets: tickets.slice(queue.front), front: 0 });
  }
}

const byAge = (a: Ticket, b: Ticket): number => a.number - b.number;
