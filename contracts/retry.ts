export interface RetryPolicy {
  /** Attempts in all, the first included. Default: 3. */
  maxAttempts?: number;
  /** The wait before the second attempt. Default: 1000. */
  initialMs?: number;
  /** Default: `"exponential"`, which doubles the wait, up to five minutes. */
  backoff?: "exponential" | "fixed";
}

/** Whether another attempt could help: `"if-safe"` leaves that to whether the call may be repeated at all. */
export type Retryable = "yes" | "no" | "if-safe";

const LONGEST_BACKOFF_MS = 300_000;

/** How long to wait after the `failures`th failure, or `undefined` to give up. `random` is in [0, 1). */
export function retryDelayMs(
  { maxAttempts = 3, initialMs = 1000, backoff = "exponential" }: RetryPolicy,
  fault: { retryable: Retryable; retryAfterMs?: number },
  { failures, safe, random }: { failures: number; safe: boolean; random: number },
): number | undefined {
  if (failures >= maxAttempts || fault.retryable === "no" || (fault.retryable === "if-safe" && !safe)) return undefined;
  const doubled = Math.min(initialMs * 2 ** Math.min(failures - 1, 30), Math.max(initialMs, LONGEST_BACKOFF_MS));
  const wait = fault.retryAfterMs ?? (backoff === "fixed" ? initialMs : doubled);
  // Jitter only ever adds, so that nobody comes back sooner than they were told to.
  return Math.ceil(wait * (1 + random / 5));
}
