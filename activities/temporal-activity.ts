import { ApplicationFailure, CancelledFailure, Context } from "@temporalio/activity";
import { messageOf } from "../contracts/errors.js";
import { type Invocation, LOST } from "../contracts/operations.js";
import { retryingStorage } from "../storage/retrying-storage.js";
import type { Storage } from "../storage/storage.js";
import type { Invoke } from "./handler.js";
import { isUnsafeRetry, requeueFailure, WorkerLimits } from "./limits/worker-limits.js";

/** This also bounds how soon an attempt learns of its cancellation, which arrives only in the reply to a heartbeat. */
export const HEARTBEAT_INTERVAL_MS = 1_000;

/** Temporal's own default for `maxConcurrentActivityTaskExecutions`. */
const DEFAULT_SLOTS = 100;

/**
 * Returns the one activity function of a Perdure worker. It is registered as `default`, to which Temporal sends every
 * activity type that it does not know. It runs the invocation's handler, and turns the reply into Temporal's terms.
 */
export function temporalActivity(
  invoke: Invoke,
  storage: Storage,
  slots = DEFAULT_SLOTS,
): (invocation: Invocation) => Promise<unknown> {
  const limits = new WorkerLimits(slots);
  return async (invocation) => {
    const context = Context.current();
    if (isUnsafeRetry(context)) throw ApplicationFailure.nonRetryable("the attempt before this one was lost", LOST);
    const { throttle, unstarted } = limits.forActivity(context, invocation?.from ?? context.info.taskQueue);
    const signal = context.cancellationSignal;
    const heartbeats = context.info.isLocal ? undefined : setInterval(context.heartbeat, HEARTBEAT_INTERVAL_MS);
    const onWait = (error: unknown): void => context.log.warn(`Waiting for storage: ${messageOf(error)}`);
    const reply = await invoke(invocation, { signal, throttle, storage: retryingStorage(storage, signal, onWait) });
    clearInterval(heartbeats);

    if (unstarted())
      throw context.cancellationDetails?.cancelRequested ? new CancelledFailure("cancelled") : requeueFailure(context);
    if (signal.aborted && !context.cancellationDetails?.cancelRequested) {
      // The worker is shutting down. A call that failed because of that counts as lost, and runs again elsewhere. So
      // does a batch, whose result is an array, since any of its calls may have been aborted.
      if (!("result" in reply) || Array.isArray(reply.result)) {
        throw ApplicationFailure.nonRetryable("the worker stopped before the call ended", LOST);
      }
    }
    if ("result" in reply) return reply.result;
    if (signal.aborted || "lost" in reply) throw new CancelledFailure("cancelled");
    const { fault } = reply;
    throw ApplicationFailure.create({
      type: fault.code,
      message: fault.message,
      details: [fault],
      nonRetryable: true,
      category: "BENIGN",
    });
  };
}
