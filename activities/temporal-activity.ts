import { ApplicationFailure, CancelledFailure, Context } from "@temporalio/activity";
import { messageOf } from "../contracts/errors.js";
import { type Invocation, LOST } from "../contracts/operations.js";
import { retryingStorage } from "../storage/retrying-storage.js";
import type { Storage } from "../storage/storage.js";
import type { Invoke } from "./handler.js";
import { handBack, isUnsafeRetry } from "./limits/hand-back.js";
import { WaitingRoom } from "./limits/waiting-room.js";

/** Also how soon an attempt hears of its cancellation, which only a heartbeat's reply can carry. */
export const HEARTBEAT_INTERVAL_MS = 1_000;

/** Temporal's own default for `maxConcurrentActivityTaskExecutions`. */
const DEFAULT_SLOTS = 100;

/** The activity named `default`, to which Temporal's worker sends every activity type that it does not know. */
export function temporalActivity(
  invoke: Invoke,
  storage: Storage,
  slots = DEFAULT_SLOTS,
): (invocation: Invocation) => Promise<unknown> {
  const waitingRoom = new WaitingRoom(slots);
  return async (invocation) => {
    const context = Context.current();
    if (isUnsafeRetry(context)) throw ApplicationFailure.nonRetryable("the attempt before this one was lost", LOST);
    const { throttle, unstarted } = waitingRoom.visit(context, invocation?.from ?? context.info.taskQueue);
    const signal = context.cancellationSignal;
    const heartbeats = context.info.isLocal ? undefined : setInterval(context.heartbeat, HEARTBEAT_INTERVAL_MS);
    const onWait = (error: unknown): void => context.log.warn(`Waiting for storage: ${messageOf(error)}`);
    const reply = await invoke(invocation, { signal, throttle, storage: retryingStorage(storage, signal, onWait) });
    clearInterval(heartbeats);

    if (unstarted())
      throw context.cancellationDetails?.cancelRequested ? new CancelledFailure("cancelled") : handBack(context);
    if (signal.aborted && !context.cancellationDetails?.cancelRequested) {
      // The worker is shutting down. What failed because of that is no failure of the tool, and runs again elsewhere.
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
