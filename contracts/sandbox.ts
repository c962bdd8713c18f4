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
}

/** The global that holds the {@link SandboxServices}. A worker of an earlier release has none. */
export const SERVICES_GLOBAL = "__PERDURE_SERVICES__";
