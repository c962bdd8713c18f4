import type { RunEvent } from "../contracts/events.js";
import { eventJson } from "./wire-form.js";

/** A viewer who falls further behind than this goes on with a feed of their own. */
const KEPT_CHARACTERS = 4_000_000;

/** One stream of a run, which its fastest viewer pulls, and the latest events, which the others read by their index. */
export class Feed {
  viewers = 0;
  private readonly closer = new AbortController();
  private readonly source: AsyncIterator<RunEvent>;
  private readonly events = new Map<number, RunEvent>();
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
    private readonly keptCharacters: number = KEPT_CHARACTERS,
  ) {
    this.source = open(this.closer.signal);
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

  /** Waits for an event that the feed {@link keeps}. Returns `undefined` past the last one. */
  async read(index: number, signal?: AbortSignal): Promise<RunEvent | undefined> {
    if (index === this.count && this.end === undefined) {
      void this.pull();
      await this.change(signal);
      signal?.throwIfAborted();
    }
    if (index === this.count && this.end?.error !== undefined) throw this.end.error;
    return this.events.get(index);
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

  private add(event: RunEvent): void {
    const { events, places } = this;
    this.characters += eventJson(event).length;
    events.set(this.count++, event);
    places.set(event.cursor, this.count);
    places.delete("now");
    for (const [index, oldest] of events) {
      if (this.characters <= this.keptCharacters || oldest === event) return;
      this.characters -= eventJson(oldest).length;
      events.delete(index);
      for (const place of [this.origin, oldest.cursor]) if ((places.get(place) ?? 0) <= index + 1) places.delete(place);
    }
  }
}
