// A stream polls Temporal, a worker and storage, so a run's viewers must not have one each. They share a `Feed`: one
// stream, and its latest events. A viewer joins the feed that has their cursor, or else opens one. A cursor names a position
// in the run, whichever stream gave it, so a viewer moves to an older feed as soon as that has their cursor. A feed that
// was opened to catch up therefore closes once it has.
import type { ClientContext } from "../client/context.js";
import { status } from "../client/status.js";
import { type StreamOptions, stream } from "../client/stream/stream.js";
import type { Envelope } from "../contracts/envelope.js";
import type { RunEvent } from "../contracts/events.js";
import { Feed } from "./feed.js";

/** Reads runs as a client does, but once for all who are reading the same run. What it gives them must not be changed. */
export class SharedStreams {
  /** By run and by the kinds of event that are included, the oldest first. */
  private readonly feeds = new Map<string, Feed[]>();
  /** By run: the latest read of its envelope that has been asked for. */
  private readonly reads = new Map<string, { envelope: Promise<Envelope>; begun: boolean }>();

  constructor(private readonly context: ClientContext) {}

  /** Yields what `client.stream` would. */
  async *subscribe(runId: string, options?: StreamOptions): AsyncGenerator<RunEvent> {
    for await (const batch of this.batches(runId, options)) yield* batch;
  }

  /** Yields the same events, with those that have come together in one list. */
  async *batches(runId: string, options: StreamOptions = {}): AsyncGenerator<RunEvent[]> {
    const { include = [], signal } = options;
    const key = JSON.stringify([runId, ...new Set(include.toSorted())]);
    const since = options.from === "now" && options.cursor === undefined ? new Date().toISOString() : undefined;
    let place = options.cursor ?? options.from ?? "start";
    let feed: Feed | undefined;
    let next = 0;
    try {
      for (;;) {
        signal?.throwIfAborted();
        const oldest = this.feeds.get(key)?.find((each) => each === feed || each.indexAfter(place) !== undefined);
        if (feed === undefined || !feed.keeps(next) || (oldest !== undefined && oldest !== feed)) {
          if (feed !== undefined) this.leave(key, feed);
          feed = this.join(key, place, (signal) => stream(this.context, runId, { ...startAt(place), include, signal }));
          next = feed.indexAfter(place) as number;
        }
        const batch = await feed.read(next, signal);
        const last = batch.at(-1);
        if (last === undefined) return;
        next += batch.length;
        place = last.cursor;
        // A feed that began "now" did so before this viewer came.
        const news = batch.filter((event) => since === undefined || !("at" in event) || event.at >= since);
        if (news.length > 0) yield news;
      }
    } finally {
      if (feed !== undefined) this.leave(key, feed);
    }
  }

  /** Returns what `client.status` would. Those who ask during a read share the next, so nobody is given a stale one. */
  status(runId: string): Promise<Envelope> {
    const { context, reads } = this;
    const before = reads.get(runId);
    if (before?.begun === false) return before.envelope;
    const read = {
      begun: false,
      envelope: Promise.allSettled([before?.envelope])
        .then((): Promise<Envelope> => {
          read.begun = true;
          return context.call(() => status(context, runId));
        })
        .finally((): unknown => reads.get(runId) === read && reads.delete(runId)),
    };
    reads.set(runId, read);
    return read.envelope;
  }

  private join(key: string, place: string, open: (signal: AbortSignal) => AsyncIterator<RunEvent>): Feed {
    const feeds = this.feeds.get(key) ?? [];
    const feed = feeds.find((each) => each.indexAfter(place) !== undefined) ?? new Feed(place, open);
    if (feed.viewers++ === 0) this.feeds.set(key, [...feeds, feed]);
    return feed;
  }

  private leave(key: string, feed: Feed): void {
    if (--feed.viewers > 0) return;
    feed.close();
    const others = this.feeds.get(key)?.filter((each) => each !== feed) ?? [];
    if (others.length === 0) this.feeds.delete(key);
    else this.feeds.set(key, others);
  }
}

const startAt = (place: string): StreamOptions =>
  place === "start" || place === "now" ? { from: place } : { cursor: place };
