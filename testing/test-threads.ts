import { readThread, type Threads } from "../client/threads.js";
import { memoryStorage } from "../storage/memory-storage.js";
import { openStorage } from "../storage/open-storage.js";
import { readSettings } from "../storage/server-settings.js";
import type { Storage } from "../storage/storage.js";

/** Threads in memory, which the runs of a test may share. */
export type TestThreads = Pick<Threads, "get">;

const stores = new WeakMap<TestThreads, Storage>();

/** Makes an empty set of threads, for the `threads` option of `testRun`. */
export function testThreads(): TestThreads {
  const storage = memoryStorage();
  const threads: TestThreads = { get: (id) => readThread(openStorage({ home: readSettings().home, storage }), id) };
  stores.set(threads, storage);
  return threads;
}

export const storeOf = (threads: TestThreads): Storage | undefined => stores.get(threads);
