// A tool that computes without yielding blocks the event loop, and with it every heartbeat of the process. So a worker
// has a second thread (`thread-main.ts`), which stands in while the first is blocked: it sends the heartbeats of the
// attempts in flight and of the blocking call's siblings, and renews the leases on permits. It also fails the blocking
// call at its timeout, and ends the process if the block outlasts that by 30 s.
//
// A blocked thread can send no message, and one for each call would slow short calls. So the main thread keeps what the
// other may need in shared memory, and the other reads that only once the pulse has stopped (`event-loop.ts`).
import { url as inspectorUrl } from "node:inspector";
import { Worker } from "node:worker_threads";
import { sharedMemory, watchEventLoop } from "./event-loop.js";
import type { Entry, ServerOptions, ThreadData } from "./protocol.js";
import { SharedSlots, slotMemory } from "./shared-slots.js";

const MOST_ENTRIES = 16_384;

/** The main thread's handle on the heartbeat thread. The Temporal workers of all versions share one. */
export class HeartbeatThread {
  private readonly memory = slotMemory(MOST_ENTRIES);
  private readonly entries = new SharedSlots<Entry>(this.memory);
  private readonly thread: Worker;
  private stopWatching? = watchEventLoop();

  constructor(settings: Pick<ThreadData, "namespace" | "lines">, onError: (error: Error) => void) {
    const enforcesTimeouts = inspectorUrl() === undefined;
    const workerData: ThreadData = { ...settings, ...sharedMemory, entries: this.memory, enforcesTimeouts };
    // The thread needs none of the process's loaders, and no proxy but the one in the connection's own options.
    this.thread = new Worker(new URL("./thread-main.js", import.meta.url), { workerData, execArgv: [], env: {} });
    this.thread.on("error", onError).unref();
  }

  /** Tells the thread how to reach the server. Call it again when the credentials change. */
  connectWith(options: ServerOptions): void {
    this.thread.postMessage(options);
  }

  /** Has the thread keep an attempt or a lease alive through any block, until the returned function is called. */
  keepAlive(entry: Entry): () => void {
    return this.entries.add(entry);
  }

  async close(): Promise<void> {
    this.stopWatching?.();
    this.stopWatching = undefined;
    await this.thread.terminate();
  }
}
