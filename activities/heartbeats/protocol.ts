// What the main thread and the heartbeat thread agree on.
import type { ConnectionOptions } from "@temporalio/client";

/** A clock that never jumps, and is the same in every thread. */
export const uptimeMs = (): number => process.uptime() * 1_000;

/** The two words of the pulse: how often it has beaten, and whether the published call is the one that is running. */
export const [BEATS, IS_RUNNING] = [0, 1];

/** Where a call comes from. */
export interface Origin {
  workflowId: string;
  /** The worker's, by which the server says who has taken an activity. */
  identity: string;
  /** The `id` of its attempt, if that can be failed without failing other calls. */
  attempt?: number;
}

/** The call whose code the main thread is running. */
export interface Running extends Origin {
  /** Names the call, and its driver if it has one. */
  name: string;
  timeoutMs: number;
  /** In terms of `uptimeMs`. */
  deadline: number;
}

/** An attempt that needs heartbeats. */
export interface AttemptEntry {
  id: number;
  intervalMs: number;
  /** In base64. */
  taskToken: string;
  /** The heartbeats' payloads, with their bytes in base64. The thread has no codecs, so they are encoded already. */
  details?: { metadata: Record<string, string>; data: string }[];
}

/** A lease on permits that needs renewing, by a signal to its limiter. */
export interface LeaseEntry {
  intervalMs: number;
  workflowId: string;
  signalName: string;
}

export type Entry = AttemptEntry | LeaseEntry;

export type ServerOptions = Pick<ConnectionOptions, "address" | "tls" | "apiKey" | "metadata"> & {
  /** The URL of an HTTP proxy. */
  proxy?: string;
};

export interface ThreadData {
  namespace: string;
  /** One integer, which the main thread raises for as long as its event loop turns. */
  pulse: SharedArrayBuffer;
  /** `SharedSlots` of at most one `Running`. */
  running: SharedArrayBuffer;
  /** `SharedSlots` of `Entry`. */
  entries: SharedArrayBuffer;
  /** What to write to stderr at a warning or an exit, with `%s` for the message. */
  lines: { warn: string; error: string; json: boolean };
  /** False under a debugger, where a breakpoint looks like a block. */
  enforcesTimeouts: boolean;
}
