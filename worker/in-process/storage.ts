import { BUDGETS_AREA } from "../../storage/budget-totals.js";
import { hashesIn } from "../../storage/content.js";
import { memoryStorage } from "../../storage/memory-storage.js";
import { openStorage, type StorageConfig } from "../../storage/open-storage.js";
import { brieflyRetryingStorage } from "../../storage/retrying-storage.js";
import { readSettings } from "../../storage/server-settings.js";
import type { Storage } from "../../storage/storage.js";
import { THREADS_AREA } from "../../storage/thread-heads.js";
import { VALUES_AREA } from "../../storage/values.js";
import { areaOf } from "../gc/marker.js";

const lasts = (key: string): boolean => [THREADS_AREA, BUDGETS_AREA].includes(areaOf(key));

/**
 * Returns the storage of one in-process run. It is in memory, and goes with the run. Only a named budget's total, and a
 * thread's head with all that it refers to, are written to the config's storage, which a run with neither never opens.
 */
export function runStorage(config: StorageConfig | undefined): Storage {
  const memory = memoryStorage();
  const copies = new Map<string, Promise<void>>();
  let opened: Storage | undefined;
  const lasting = (): Storage => {
    opened ??= openStorage({ home: readSettings().home, storage: config });
    return brieflyRetryingStorage(opened);
  };

  /** Writes an object after all that it refers to, so that a crash leaves no reference to nothing. */
  async function keep(key: string, bytes: Uint8Array): Promise<void> {
    for (const hash of hashesIn(bytes)) {
      const referred = `${VALUES_AREA}/${hash}`;
      const content = await memory.get(referred);
      if (content === undefined) continue;
      if (!copies.has(referred)) copies.set(referred, keep(referred, content));
      await copies.get(referred)?.catch((error) => {
        copies.delete(referred);
        throw error;
      });
    }
    await lasting().put(key, bytes);
  }

  return {
    get: async (key) => (await memory.get(key)) ?? (opened === undefined ? undefined : lasting().get(key)),
    put: (key, bytes) => (lasts(key) ? keep(key, bytes) : memory.put(key, bytes)),
    list: (prefix) => (lasts(prefix) ? lasting() : memory).list(prefix),
    delete: (key) => (lasts(key) ? lasting() : memory).delete(key),
  };
}
