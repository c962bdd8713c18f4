import type { CancellationToken } from "./cancellation.js";
import type { RunContext } from "./context.js";

/** Promises that run side by side, and fail together. */
export interface WorkGroup {
  /** Cancelled by the first failure. */
  cancellation: CancellationToken;
  spawn(work: Promise<unknown>): void;
  fail(error: unknown): void;
}

/** Runs the work that `start` spawns. The first error cancels the rest, and is thrown once all of it has stopped. */
export function concurrently(
  ctx: RunContext,
  start: (group: WorkGroup) => void | Promise<void>,
  onFirstError?: (error: unknown) => void,
): Promise<void> {
  const { host } = ctx.execution;
  return ctx.cancellation.within(
    (cancellation) =>
      new Promise((resolve, reject) => {
        let running = 0;
        let first: { error: unknown } | undefined;
        const fail = (error: unknown): void => {
          if (first !== undefined) return;
          first = { error };
          onFirstError?.(error);
          cancellation.cancel();
        };
        const ended = (): void => {
          if (--running > 0) return;
          if (first === undefined) resolve();
          else reject(first.error);
        };
        const failed = (error: unknown): void => {
          fail(error);
          ended();
        };
        const spawn = (work: Promise<unknown>): void => {
          running++;
          work.then(ended, (thrown) =>
            host.beforeCut === undefined ? failed(thrown) : host.beforeCut(ctx, { thrown }).then(() => failed(thrown)),
          );
        };
        spawn((async () => start({ cancellation, spawn, fail }))());
      }),
  );
}
