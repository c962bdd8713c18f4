import { setImmediate } from "node:timers/promises";

const MOST = 100;

/**
 * Yields a source's values in lists. Each has the next value and those that follow it in the same turn of the event loop,
 * so nothing is held back for what is yet to come. It reads one value ahead.
 */
export async function* inBatches<T>(source: AsyncIterator<T>): AsyncGenerator<T[]> {
  let next = source.next();
  for (let first = await next; !first.done; first = await next) {
    const batch = [first.value];
    const turnEnded = setImmediate(undefined);
    for (;;) {
      next = source.next();
      // A failure is thrown after the values that came before it.
      const ready = await Promise.race([next.catch(() => undefined), turnEnded]);
      if (ready === undefined || ready.done || batch.length === MOST) break;
      batch.push(ready.value);
    }
    yield batch;
  }
}
