import { setTimeout } from "node:timers/promises";
import { RunError } from "../contracts/errors.js";
import type { Storage } from "./storage.js";

/**
 * Waits out an outage instead of passing it on, until `signal` aborts. A tool's result is stored through this, so
 * that storage being down does not lose the result and run the tool again.
 */
export function patientStorage(storage: Storage, signal: AbortSignal, onWait?: (error: unknown) => void): Storage {
  async function persist<T>(attempt: () => Promise<T>): Promise<T> {
    for (let waitMs = 100; ; waitMs = Math.min(waitMs * 2, 10_000)) {
      try {
        return await attempt();
      } catch (error) {
        if (RunError.is(error)) throw error;
        onWait?.(error);
        await setTimeout(waitMs, undefined, { signal });
      }
    }
  }
  return {
    get: (key) => persist(() => storage.get(key)),
    put: (key, bytes) => persist(() => storage.put(key, bytes)),
    delete: (key) => persist(() => storage.delete(key)),
    list: (prefix) => storage.list(prefix),
  };
}
