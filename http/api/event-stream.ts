import type { RunEvent } from "../../contracts/events.js";
import { serverSentEvents } from "../server-sent-events.js";
import { eventJson } from "../wire-form.js";

const linesOf = (event: RunEvent): string => `id: ${event.cursor}\ndata: ${eventJson(event)}`;

/** Returns a run's events as server-sent events. The subscription ends when the body is cancelled. */
export function eventStream(subscribe: (signal: AbortSignal) => AsyncIterable<RunEvent[]>): Response {
  return serverSentEvents(async function* (signal) {
    // Some servers send the headers only with the first bytes of the body.
    yield "retry: 1000";
    for await (const batch of subscribe(signal)) yield batch.map(linesOf).join("\n\n");
  });
}
