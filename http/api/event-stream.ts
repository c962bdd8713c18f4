import type { RunEvent } from "../../contracts/events.js";
import { failureOf } from "../errors.js";
import { eventJson } from "../wire-form.js";

/** Proxies close a connection that has been silent for about a minute. */
const KEEP_ALIVE_MS = 15_000;

/**
 * Returns a run's events as server-sent events. Nothing is read before the body is, nor faster than the body is, and the
 * subscription ends when the body is cancelled.
 */
export function eventStream(subscribe: (signal: AbortSignal) => AsyncIterator<RunEvent>): Response {
  const encoder = new TextEncoder();
  const left = new AbortController();
  let events: AsyncIterator<RunEvent> | undefined;

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const send = (text: string): void => controller.enqueue(encoder.encode(`${text}\n\n`));
    if (events === undefined) {
      events = subscribe(left.signal);
      // Some servers send the headers only with the first bytes of the body.
      return send("retry: 1000");
    }
    const keepAlive = setInterval(() => left.signal.aborted || send(": waiting"), KEEP_ALIVE_MS);
    try {
      const { done, value } = await events.next();
      if (done) controller.close();
      else send(`id: ${value.cursor}\ndata: ${eventJson(value)}`);
    } catch (thrown) {
      if (left.signal.aborted) return;
      send(`event: failure\ndata: ${JSON.stringify({ error: failureOf(thrown).error })}`);
      controller.close();
    } finally {
      clearInterval(keepAlive);
    }
  }

  async function cancel(): Promise<void> {
    left.abort();
    await events?.return?.();
  }

  return new Response(new ReadableStream({ pull, cancel }, { highWaterMark: 0 }), {
    headers: {
      "content-type": "text/event-stream",
      // These keep Next's compression and nginx from holding events back.
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    },
  });
}
