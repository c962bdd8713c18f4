import { ApplicationFailure, CancelledFailure, Context } from "@temporalio/activity";
import { runExternalTurn } from "../contracts/agents/external-turn.js";
import { callModel } from "../contracts/agents/model-call.js";
import { messageOf } from "../contracts/errors.js";
import { type AttemptResult, type Invocation, LOST, runTool, runToolBatch } from "../contracts/operations.js";
import { retryingStorage } from "../storage/retrying-storage.js";
import type { Storage } from "../storage/storage.js";
import { type AttemptContext, type Invoke, toFault } from "./handler.js";
import { Attempt, type AttemptSettings } from "./heartbeats/attempt.js";
import type { Outcome } from "./heartbeats/attempt-client.js";
import { watchCall } from "./heartbeats/event-loop.js";
import { isUnsafeRetry, requeueFailure, WorkerLimits } from "./limits/worker-limits.js";

/** Temporal's own default for `maxConcurrentActivityTaskExecutions`. */
const DEFAULT_SLOTS = 100;

/** These handlers may wait for a permit, so they say when their work begins. That of any other begins at once. */
const CALLS = new Set([runTool.name, runToolBatch.name, callModel.name, runExternalTurn.name]);

/** Turns a handler's reply into Temporal's terms. */
function outcomeOf(reply: AttemptResult<unknown>, { signal, cancelRequested }: Attempt): Outcome {
  if (signal.aborted && !cancelRequested) {
    // The worker is shutting down. A call that failed because of that counts as lost, and runs again elsewhere. So
    // does a batch, whose result is an array, since any of its calls may have been aborted.
    if (!("result" in reply) || Array.isArray(reply.result)) {
      return { failure: ApplicationFailure.nonRetryable("the worker stopped before the call ended", LOST) };
    }
  }
  if ("result" in reply) return reply;
  if (signal.aborted || "lost" in reply) return { failure: new CancelledFailure("cancelled") };
  const { fault } = reply;
  const { code: type, message } = fault;
  return {
    failure: ApplicationFailure.create({ type, message, details: [fault], nonRetryable: true, category: "BENIGN" }),
  };
}

/**
 * Returns the one activity function of a Perdure worker. It is registered as `default`, to which Temporal sends every
 * activity type that it does not know. It runs the invocation's handler, and has the reply recorded.
 */
export function temporalActivity(
  invoke: Invoke,
  storage: Storage,
  { slots = DEFAULT_SLOTS, ...settings }: AttemptSettings & { slots?: number },
): (invocation: Invocation) => Promise<unknown> {
  const limits = new WorkerLimits(slots, settings.thread);
  return async (invocation) => {
    const context = Context.current();
    const { info } = context;
    if (isUnsafeRetry(context)) throw ApplicationFailure.nonRetryable("the attempt before this one was lost", LOST);
    const mustConfirm = invocation?.v === 2;
    const attempt = new Attempt(context, settings, mustConfirm);
    const { signal } = attempt;
    const { throttle, unstarted } = limits.forActivity(context, signal, invocation?.from ?? info.taskQueue);
    const onWait = (error: unknown): void => context.log.warn(`Waiting for storage: ${messageOf(error)}`);
    const isShared = Array.isArray(invocation?.request) && invocation.request.length > 1;
    const given: AttemptContext = {
      signal,
      throttle,
      storage: retryingStorage(storage, signal, onWait),
      begin: (work, mutates) => attempt.begin(work, mutates),
      watch: (call) =>
        watchCall(call, {
          workflowId: info.workflowExecution?.workflowId ?? "",
          identity: context.client.options.identity,
          attempt: isShared ? undefined : attempt.id,
        }),
    };
    const run = (): ReturnType<Invoke> => invoke(mustConfirm ? { ...invocation, v: 1 } : invocation, given);
    const reply = await (CALLS.has(invocation?.op) || info.isLocal
      ? run()
      : attempt.begin(run).catch((error) => ({ fault: toFault(error) })));

    if (attempt.begun || !(attempt.refused || unstarted())) return attempt.end(outcomeOf(reply, attempt));
    if (attempt.cancelRequested) return attempt.end({ failure: new CancelledFailure("cancelled") });
    await attempt.handBack();
    return attempt.end({ failure: requeueFailure(context) });
  };
}
