/** What a worker lends to the bundles in its sandbox. Stored bundles rely on it, so it may only grow. */
export interface SandboxServices {
  /** Real time in milliseconds, from an arbitrary start. Replay does not repeat it. */
  realTime(): number;
  /** Calls `call`, and returns false if that had to be stopped after `ms`. Its `finally` blocks are then skipped. */
  runWithin(ms: number, call: () => void): boolean;
  /** Calls `call`. A promise that it leaves rejected, then or later, does not fail the workflow task. */
  asUsersCode<T>(call: () => T): T;
  /** How many more bytes the thread's heap can take. */
  freeHeap(): number;
  /** Calls `call`, and returns the least that was free meanwhile. What it held may be collected as soon as it ends. */
  leastFreeHeap(call: () => void): number;
  /** Frees all of the thread's heap that is not in use. It takes as long as the rest is large. */
  collectGarbage(): void;
  /** The processor time that the process has had, in milliseconds. */
  cpuTime(): number;
}

/** The global that holds the {@link SandboxServices}. A worker of an earlier release has none. */
export const SERVICES_GLOBAL = "__PERDURE_SERVICES__";
