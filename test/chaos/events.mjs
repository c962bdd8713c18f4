import { setTimeout as sleep } from "node:timers/promises";

const INTERVAL_MS = 100;

/** The first events are large and come at once, so that even a short chaos run fills a history. */
const BURST = { events: 200, bytes: 30_000 };

/** The payloads of a stream of `count` events, as the in-process host asks for them. */
export function eventsUpTo(count) {
  let n = 0;
  return () => ({ n, last: ++n === count });
}

/**
 * Signals numbered events to a run until `isLast`, and returns how many. As a queue would, it sends each until the server
 * has acknowledged it, and some of them twice.
 */
export async function sendEvents(handle, { isLast, isOverdue }) {
  const send = (event) =>
    handle.signal("resume", event).then(
      () => true,
      () => false,
    );
  for (let n = 0; ; n++) {
    const inBurst = n < BURST.events;
    const last = !inBurst && isLast();
    const payload = { n, last, padding: "x".repeat(inBurst ? BURST.bytes : 0) };
    const event = { event: "tick", id: `tick-${n}`, payload };
    while (!(await send(event)) && !isOverdue()) await sleep(INTERVAL_MS);
    if (last || isOverdue()) return n + 1;
    if (n % 10 === 0) await send(event);
    if (!inBurst) await sleep(INTERVAL_MS);
  }
}
