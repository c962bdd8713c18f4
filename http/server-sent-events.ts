import { failureOf, type HttpFailure } from "./errors.js";

/** Proxies close a connection that has been silent for about a minute. */
const KEEP_ALIVE_MS = 15_000;

const failureEvent = (error: HttpFailure["error"]): string => `event: failure\ndata: ${JSON.stringify({ error })}`;

/**
 * Returns a response of server-sent events, each of which `open` yields as its lines. Nothing is read before the body is,
 * nor faster than the body is, and the signal is aborted when the body is cancelled. `failure` gives the last event of a
 * stream that has thrown.
 */
export function serverSentEvents(
  open: (signal: AbortSignal) => AsyncGenerator<string>,
  failure: typeof failureEvent = failureEvent,
  headers: Record<string, string> = {},
): Response {
  const encoder = new TextEncoder();
  const left = new AbortController();
  const events = open(left.signal);

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const send = (text: string): void => controller.enqueue(encoder.encode(`${text}\n\n`));
    const keepAlive = setInterval(() => left.signal.aborted || send(": waiting"), KEEP_ALIVE_MS);
    try {
      const { done, value } = await events.next();
      if (done) controller.close();
      else send(value);
    } catch (thrown) {
      if (left.signal.aborted) return;
      send(failure(failureOf(thrown).error));
      controller.close();
    } finally {
      clearInterval(keepAlive);
    }
  }

  async function cancel(): Promise<void> {
    left.abort();
    await events.return(undefined);
  }

  return new Response(new ReadableStream({ pull, cancel }, { highWaterMark: 0 }), {
    headers: {
      "content-type": "text/event-stream",
      // These keep Next's compression and nginx from holding events back.
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
      ...headers,
    },
  });
}
