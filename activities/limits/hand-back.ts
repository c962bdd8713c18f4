import { ApplicationFailure, type Context } from "@temporalio/activity";
import { limiterWire } from "../../contracts/limiter.js";

const DELAY_MS = { first: 1_000, longest: 60_000 };

/**
 * The failure that sends an unstarted activity back to the server to wait. The workflow answers the first by
 * scheduling it again with retries allowed, and the rest are then Temporal's own retries, which write no events.
 */
export function handBack({ info, heartbeat }: Context): ApplicationFailure {
  if (!info.isLocal) heartbeat({ handedBack: info.attempt });
  const delayMs = Math.min(DELAY_MS.first * 1.5 ** (info.attempt - 1), DELAY_MS.longest);
  return ApplicationFailure.create({
    type: limiterWire.busy,
    message: "waiting for a limit on concurrency or rate",
    category: "BENIGN",
    nextRetryDelay: Math.ceil(delayMs * (0.2 + 0.8 * Math.random())),
  });
}

/** Temporal has retried an attempt that left no proof of having been handed back, and so may have done its work. */
export const isUnsafeRetry = ({ info }: Context): boolean =>
  !info.isLocal && info.attempt > 1 && info.heartbeatDetails?.handedBack !== info.attempt - 1;
