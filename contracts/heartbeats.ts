/** An attempt learns of its cancellation only in the reply to a heartbeat, so the interval also bounds how soon. */
export const HEARTBEAT_INTERVAL_MS = { default: 1_000, shortest: 100, longest: 600_000 };

const INTERVALS_IN_A_TIMEOUT = 3;
const SHORTEST_TIMEOUT_MS = 10_000;

/** How long an attempt may be silent before it is lost. Workflow code sets this as it schedules the activity. */
export const heartbeatTimeoutMs = (intervalMs = HEARTBEAT_INTERVAL_MS.default): number =>
  Math.max(SHORTEST_TIMEOUT_MS, intervalMs * INTERVALS_IN_A_TIMEOUT);

/** An older bundle, or a worker with another setting, may have given an activity too short a timeout for `wantedMs`. */
export const heartbeatIntervalMs = (wantedMs: number, timeoutMs: number): number =>
  Math.min(wantedMs, Math.floor(timeoutMs / INTERVALS_IN_A_TIMEOUT));

/**
 * Tells an activity that must confirm from any other, in the server's description of it, which leaves out its input. The
 * coefficient of its retry policy has no other use, since a worker that requeues an activity says when to retry it.
 */
export const BACKOFF_COEFFICIENT = { confirms: 1.5, byDefault: 2 };

/** What a heartbeat says of its attempt. The server keeps the latest, and gives it to the workflow with a timeout. */
export interface HeartbeatDetails {
  /** No work has begun, and none will until the server has acknowledged another heartbeat that does not say so. */
  waiting?: true;
  /** The number that Temporal gave an attempt which went back to the server with no work done. */
  handedBack?: number;
}
