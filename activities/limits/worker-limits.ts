import { setMaxListeners } from "node:events";
import { ApplicationFailure, type Context } from "@temporalio/activity";
import { limiterWire } from "../../contracts/limiter.js";
import { FaultError } from "../handler.js";
import type { HeartbeatThread } from "../heartbeats/heartbeat-thread.js";
import type { Limit, Throttle } from "./limit.js";
import { type CallGroup, PermitQueue } from "./permit-queue.js";
import { temporalLimiter } from "./temporal-limiter.js";

/** The share of a worker's activity slots that calls may fill by waiting for permits. */
const SHARE_OF_SLOTS = 0.25;

const REQUEUE_DELAY_MS = { first: 1_000, longest: 60_000 };

interface ActivityThrottle {
  throttle: Throttle;
  /** The activity asked for a permit and none of its work began, so it can be requeued whatever its handler says. */
  unstarted(): boolean;
}

/** A worker's permit queues, one for each limit. `permit-queue.ts` explains how permits work. */
export class WorkerLimits {
  private readonly queues = new Map<string, PermitQueue>();

  constructor(
    private readonly slots: number,
    private readonly thread: HeartbeatThread,
  ) {}

  /** `taskQueue` is the run's, which differs from the activity's on a worker that serves only drivers. */
  forActivity(context: Context, signal: AbortSignal, taskQueue: string): ActivityThrottle {
    let group: ReturnType<typeof callGroupOf> | undefined;
    let started = false;
    return {
      unstarted: () => group !== undefined && !started,
      throttle: (limit, work) => {
        group ??= callGroupOf(context, signal);
        return this.queueFor(context, taskQueue, limit).run(group, limit.limits, group.signal, () => {
          started = true;
          return work();
        });
      },
    };
  }

  private queueFor(context: Context, taskQueue: string, { key, limits }: Limit): PermitQueue {
    const name = JSON.stringify([taskQueue, key]);
    const queue =
      this.queues.get(name) ??
      new PermitQueue(temporalLimiter(context, taskQueue, key, this.thread), limits, () => this.maxGroups());
    this.queues.set(name, queue);
    return queue;
  }

  /** Divides the slots evenly, so that one long queue does not leave the others with none. */
  private maxGroups(): number {
    const inUse = [...this.queues.values()].filter(({ hasWaiters }) => hasWaiters).length;
    return Math.max(1, Math.floor((this.slots * SHARE_OF_SLOTS) / inUse));
  }
}

/** What a call ends with when its activity must go back to the server, with no work done. */
export const requeued = (): FaultError =>
  new FaultError({ code: limiterWire.busy, message: "requeued", retryable: "no" });

function callGroupOf({ info }: Context, signal: AbortSignal): CallGroup & { signal: AbortSignal } {
  const controller = new AbortController();
  const requeue = (): void => controller.abort(requeued());
  setMaxListeners(0, controller.signal);
  signal.addEventListener("abort", requeue);
  // A local activity that waited would block its whole workflow.
  if (info.isLocal || signal.aborted) requeue();
  return { admitted: false, requeue, signal: controller.signal };
}

/**
 * Returns the failure that sends an unstarted activity back to the server to wait. After the first such failure, the
 * workflow schedules the activity again with retries allowed. Later ones are retried by Temporal itself, which adds no
 * events to history.
 */
export function requeueFailure({ info }: Context): ApplicationFailure {
  const delayMs = Math.min(REQUEUE_DELAY_MS.first * 1.5 ** (info.attempt - 1), REQUEUE_DELAY_MS.longest);
  return ApplicationFailure.create({
    type: limiterWire.busy,
    message: "not begun: waiting for a permit, or for the server to confirm the call",
    category: "BENIGN",
    nextRetryDelay: Math.ceil(delayMs * (0.2 + 0.8 * Math.random())),
  });
}

/** Whether Temporal is retrying an attempt that did not say it was requeued, and which may therefore have done work. */
export const isUnsafeRetry = ({ info }: Context): boolean =>
  !info.isLocal && info.attempt > 1 && info.heartbeatDetails?.handedBack !== info.attempt - 1;
