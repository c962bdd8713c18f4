import type { Worker as TemporalWorker } from "@temporalio/worker";
import { type OtherVersions, stop } from "./deploys/other-versions.js";

export interface Lifecycle {
  /** Resolves once the worker has shut down, after `shutdown()`, SIGINT or SIGTERM. */
  run(): Promise<void>;
  /** Runs until `work` settles, and returns its result. */
  runUntil<T>(work: Promise<T> | (() => Promise<T>)): Promise<T>;
  /** Stops taking work, and lets the calls in flight end. It may be called at any time, and more than once. */
  shutdown(): void;
}

/**
 * Returns a function to poll, which says whether a worker has been shutting down for its `shutdownGraceTime`. Temporal
 * cancels calls then, but not those that its core has given up already.
 */
export function graceClock(workerOf: () => TemporalWorker): () => boolean {
  let stoppingSince: number | undefined;
  return () => {
    const worker = workerOf();
    if (worker.getState() === "RUNNING") return false;
    stoppingSince ??= Date.now();
    return Date.now() - stoppingSince >= worker.options.shutdownGraceTimeMs;
  };
}

/** Makes the process's own Temporal worker and those of other versions start and stop as one. */
export function lifecycle(
  own: TemporalWorker,
  others: OtherVersions | undefined,
  close: () => Promise<void>,
): Lifecycle {
  const stopping = new AbortController();
  let running: Promise<void> | undefined;

  async function serve(): Promise<void> {
    const ended = own.run();
    const othersEnded = others?.serve(stopping.signal);
    try {
      await ended;
    } finally {
      stopping.abort();
      await othersEnded;
      await close();
    }
  }

  const run = (): Promise<void> => (running ??= serve());

  function shutdown(): void {
    // Temporal frees a worker only by running it.
    run().catch(() => undefined);
    stopping.abort();
    stop(own);
  }

  async function runUntil<T>(work: Promise<T> | (() => Promise<T>)): Promise<T> {
    const ended = run();
    try {
      return await Promise.race([
        typeof work === "function" ? work() : work,
        ended.then(() => Promise.reject(new Error("the worker was shut down before the work that it ran for ended"))),
      ]);
    } finally {
      shutdown();
      await ended;
    }
  }

  return { run, runUntil, shutdown };
}
