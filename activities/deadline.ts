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

export interface WatchOptions {
  /** Names the call, and its driver if it has one. */
  name: string;
  timeoutMs: number;
  /** Fails the call as a crash, unless it has ended. */
  fail(message: string): void;
}

export interface WatchedCall {
  /** Runs the call's code, so that whatever it starts is known to be the call's. */
  run<T>(work: () => T): T;
  /** What is left of its timeout, which does not count the time for which others blocked the event loop. */
  remainingMs(): number;
  end(): void;
}

/** Has a worker follow a call's code: see `heartbeats/event-loop.ts`. */
export type Watch = (options: WatchOptions) => WatchedCall;

interface Deadline {
  what: string;
  driver?: string;
  timeoutMs: number;
  outer: AbortSignal;
  watch?: Watch;
}

/**
 * Runs `work` with a signal that aborts at the timeout or with `outer`. A timeout ends the attempt at once. A
 * cancellation waits a little, so that work that finishes after all is recorded, and can be compensated.
 */
export function withDeadline<T>(
  { what, driver, timeoutMs, outer, watch }: Deadline,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const controller = new AbortController();
  let timer: NodeJS.Timeout;
  let onAbort: () => void;
  let ended = false;
  let call: WatchedCall | undefined;
  return new Promise<T>((resolve, reject) => {
    const fail = (code: string, message: string, name: string): void => {
      if (ended) return;
      reject(new FaultError({ code, message, retryable: "if-safe" }));
      controller.abort(new DOMException(message, name));
    };
    call = watch?.({
      name: driver === undefined ? what : `${what} of the driver "${driver}"`,
      timeoutMs,
      fail: (message) => fail("tool_failed", message, "AbortError"),
    });
    // What listens to the signal is the call's code too.
    const asCall = <R>(code: () => R): R => (call === undefined ? code() : call.run(code));
    const expire = (): void => {
      const remainingMs = call?.remainingMs() ?? 0;
      const message = `${what} did not finish within ${timeoutMs} ms. Raise timeoutMs if it needs longer.`;
      if (remainingMs > 0) timer = setTimeout(expire, Math.min(remainingMs, LONGEST_TIMER_MS));
      else asCall(() => fail("timeout", message, "TimeoutError"));
    };
    timer = setTimeout(expire, Math.min(timeoutMs, LONGEST_TIMER_MS));
    onAbort = () => {
      clearTimeout(timer);
      timer = setTimeout(() => reject(outer.reason), STOP_GRACE_MS);
      asCall(() => controller.abort(outer.reason));
    };
    stopsOf(outer).add(onAbort);
    Promise.resolve(asCall(() => work(controller.signal))).then(resolve, reject);
  }).finally(() => {
    ended = true;
    call?.end();
    clearTimeout(timer);
    stopsOf(outer).delete(onAbort);
  });
}

/** Runs the user's code that only computes, such as a schema. If that blocks the event loop, it counts as a call that does. */
export async function watched<T>(
  watch: Watch | undefined,
  options: Omit<WatchOptions, "fail">,
  work: () => Promise<T>,
): Promise<T> {
  const call = watch?.({ ...options, fail() {} });
  try {
    return await (call === undefined ? work() : call.run(work));
  } finally {
    call?.end();
  }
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
