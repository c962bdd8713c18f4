import { setTimeout } from "node:timers/promises";
import { messageOf, RunError } from "../contracts/errors.js";
import type { Storage } from "./storage.js";

/** Retries each call while storage is unreachable. `pause` waits between attempts, and throws to give up. */
function retrying(storage: Storage, pause: (error: unknown, failures: number) => Promise<void>): Storage {
  async function withRetries<T>(attempt: () => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (RunError.is(error)) throw error;
        await pause(error, failures);
      }
    }
  }
  return {
    get: (key) => withRetries(() => storage.get(key)),
    put: (key, bytes) => withRetries(() => storage.put(key, bytes)),
    delete: (key) => withRetries(() => storage.delete(key)),
    async *list(prefix) {
      yield* await withRetries(async () => {
        const objects = [];
        for await (const object of storage.list(prefix)) objects.push(object);
        return objects;
      });
    },
  };
}

const backoffMs = (failures: number): number => Math.min(50 * 2 ** failures, 10_000);

/**
 * Waits out an outage instead of passing it on, until `signal` aborts. A tool's result is stored through this, so
 * that storage being down does not lose the result and run the tool again.
 */
export function retryingStorage(storage: Storage, signal: AbortSignal, onWait?: (error: unknown) => void): Storage {
  return retrying(storage, (error, failures) => {
    onWait?.(error);
    return setTimeout(backoffMs(failures), undefined, { signal });
  });
}

const BRIEF_RETRY_MS = 2_000;

/** Retries until two seconds after this function was called, and then throws `storage_unreachable`. */
export function brieflyRetryingStorage(storage: Storage): Storage {
  const deadline = Date.now() + BRIEF_RETRY_MS;
  return retrying(storage, (error, failures) => {
    if (Date.now() + backoffMs(failures) < deadline) return setTimeout(backoffMs(failures));
    throw new RunError("storage_unreachable", `storage cannot be reached: ${messageOf(error)}`);
  });
}
