import { FaultError } from "./handler.js";

/** How long work that was told to stop may take to do so, before the attempt ends without it. */
const STOP_GRACE_MS = 5_000;

/** `setTimeout` fires at once when it is given more than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const stopsBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Returns the callbacks to run when a signal aborts. The calls of a batch share a signal, and adding a listener to it
 * takes longer the more it has, so they share one listener.
 */
function stopsOf(signal: AbortSignal): Set<() => void> {
  const known = stopsBySignal.get(signal);
  if (known !== undefined) return known;
  const stops = new Set<() => void>();
  stopsBySignal.set(signal, stops);
  signal.addEventListener("abort", () => {
    for (const stop of stops) stop();
  });
  return stops;
}

/**
 * Runs `work` with a signal that aborts at the timeout or with `outer`. A timeout ends the attempt at once. A
 * cancellation waits a little, so that work that finishes after all is recorded, and can be compensated.
 */
export function withDeadline<T>(
  { what, timeoutMs, outer }: { what: string; timeoutMs: number; outer: AbortSignal },
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const controller = new AbortController();
  let timer: NodeJS.Timeout;
  let onAbort: () => void;
  return new Promise<T>((resolve, reject) => {
    timer = setTimeout(
      () => {
        const message = `${what} did not finish within ${timeoutMs} ms. Raise timeoutMs if it needs longer.`;
        reject(new FaultError({ code: "timeout", message, retryable: "if-safe" }));
        controller.abort(new DOMException(message, "TimeoutError"));
      },
      Math.min(timeoutMs, LONGEST_TIMER_MS),
    );
    onAbort = () => {
      clearTimeout(timer);
      timer = setTimeout(() => reject(outer.reason), STOP_GRACE_MS);
      controller.abort(outer.reason);
    };
    stopsOf(outer).add(onAbort);
    Promise.resolve(work(controller.signal)).then(resolve, reject);
  }).finally(() => {
    clearTimeout(timer);
    stopsOf(outer).delete(onAbort);
  });
}

/** Waits for a call that cannot be cancelled, and stops waiting when the signal aborts. */
export function untilAborted<T>(call: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    call.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
