import type { RunEvent } from "../contracts/events.js";
import { inBatches } from "./in-batches.js";
import { eventJson } from "./wire-form.js";

/** A viewer who falls further behind than this goes on with a feed of their own. */
const KEPT_CHARACTERS = 4_000_000;

/**
 * One stream of a run, which its fastest viewer pulls, and the latest events, which the others read by their index. Waking
 * a viewer costs more than an event does, so events that come together are read together.
 */
export class Feed {
  viewers = 0;
  private readonly closer = new AbortController();
  private readonly source: AsyncIterator<RunEvent[]>;
  /** By index: each event, with the rest of its batch. */
  private readonly events = new Map<number, [RunEvent, ...RunEvent[]]>();
  /** The index of the event that follows each place: a cursor, or the `from` with which the stream began. */
  private readonly places = new Map<string, number>();
  private readonly waiting = new Set<() => void>();
  private count = 0;
  private characters = 0;
  private pulling = false;
  private end?: { error?: unknown };

  constructor(
    private readonly origin: string,
    open: (signal: AbortSignal) => AsyncIterator<RunEvent>,
  ) {
    this.source = inBatches(open(this.closer.signal));
    this.places.set(origin, 0);
  }

  /** Returns the index at which a viewer who is at `place` can join. Nobody joins a feed that has ended or failed. */
  indexAfter(place: string): number | undefined {
    return this.end === undefined ? this.places.get(place) : undefined;
  }

  /** Whether the event at this index is still kept, or yet to come. */
  keeps(index: number): boolean {
    return index >= this.count - this.events.size;
  }

  /** Waits for an event that the feed {@link keeps}, and returns it with the rest of its batch, or none past the last. */
  async read(index: number, signal?: AbortSignal): Promise<RunEvent[]> {
    if (index === this.count && this.end === undefined) {
      void this.pull();
      await this.change(signal);
      signal?.throwIfAborted();
    }
    if (index === this.count && this.end?.error !== undefined) throw this.end.error;
    return this.events.get(index) ?? [];
  }

  close(): void {
    this.closer.abort();
  }

  private change(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.waiting.delete(wake);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      this.waiting.add(wake);
      signal?.addEventListener("abort", wake);
    });
  }

  private async pull(): Promise<void> {
    if (this.pulling) return;
    this.pulling = true;
    try {
      const { done, value } = await this.source.next();
      if (done) this.end = {};
      else this.add(value);
    } catch (error) {
      this.end = { error };
    }
    this.pulling = false;
    for (const wake of [...this.waiting]) wake();
  }

  private add(batch: RunEvent[]): void {
    const { events, places } = this;
    for (const [offset, event] of batch.entries()) {
      this.characters += eventJson(event).length;
      events.set(this.count++, [event, ...batch.slice(offset + 1)]);
      places.set(event.cursor, this.count);
    }
    places.delete("now");
    for (const [index, [oldest]] of events) {
      if (this.characters <= KEPT_CHARACTERS || oldest === batch[0]) return;
      this.characters -= eventJson(oldest).length;
      events.delete(index);
      for (const place of [this.origin, oldest.cursor]) if ((places.get(place) ?? 0) <= index + 1) places.delete(place);
    }
  }
}
