import type { Priority } from "@temporalio/common";
import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  ChildWorkflowCancellationType,
  ChildWorkflowFailure,
  executeChild,
  isCancellation,
  ParentClosePolicy,
  scheduleActivity,
  TimeoutFailure,
} from "@temporalio/workflow";
import { Cancelled, messageOf } from "../../contracts/errors.js";
import type { AttemptResult } from "../../contracts/operations.js";
import { PLAIN_MEMO, type PlainCall } from "../../contracts/temporal-target.js";
import { clip } from "../../contracts/text.js";
import type { CallOptions } from "../host.js";
import { summary } from "./markdown.js";

export interface TemporalCallOptions extends CallOptions {
  priority?: Priority;
}

function start({ target, id, args, timeoutMs }: PlainCall, { path, priority }: TemporalCallOptions): Promise<unknown> {
  const { activity, workflow = "", taskQueue, heartbeatTimeoutMs } = target;
  if (activity === undefined) {
    return executeChild(workflow, {
      workflowId: id,
      taskQueue,
      priority,
      args,
      workflowExecutionTimeout: Math.ceil(timeoutMs),
      staticSummary: summary(path),
      memo: { [PLAIN_MEMO]: true },
      cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    });
  }
  return scheduleActivity(activity, args, {
    activityId: id,
    taskQueue,
    priority,
    // From scheduling, so that a task queue that nobody serves fails the step, and does not hang it.
    scheduleToCloseTimeout: Math.ceil(timeoutMs),
    heartbeatTimeout: heartbeatTimeoutMs && Math.ceil(heartbeatTimeoutMs),
    // The interpreter owns retries.
    retry: { maximumAttempts: 1 },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    summary: summary(path),
  });
}

function replyFor(error: unknown, { target, timeoutMs }: PlainCall): AttemptResult<never> {
  const cause = error instanceof ActivityFailure || error instanceof ChildWorkflowFailure ? error.cause : error;
  const what =
    target.activity === undefined ? `the workflow "${target.workflow}"` : `the activity "${target.activity}"`;
  if (cause instanceof TimeoutFailure) {
    if (cause.timeoutType === "HEARTBEAT") return { lost: true };
    const message =
      `${what} did not finish within ${timeoutMs} ms. ` +
      `Check that a worker serves it on the task queue "${target.taskQueue}", or raise timeoutMs.`;
    return { fault: { code: "timeout", message, retryable: "if-safe" } };
  }
  // A workflow that fails by its activity's failure says only "Activity task failed".
  let origin = cause;
  while (origin instanceof ActivityFailure || origin instanceof ChildWorkflowFailure) origin = origin.cause;
  const message = clip(`${what} failed: ${messageOf(origin)}`, 4_000);
  if (!(origin instanceof ApplicationFailure)) return { fault: { code: "tool_failed", message, retryable: "no" } };
  const { type, nonRetryable, nextRetryDelay } = origin;
  return {
    fault: {
      code: !type || type === "Error" ? "tool_failed" : type,
      message,
      retryable: nonRetryable ? "no" : "if-safe",
      retryAfterMs: typeof nextRetryDelay === "number" ? nextRetryDelay : undefined,
    },
  };
}

/** One attempt. Call it in the scope of its cancellation. */
export async function callPlain(call: PlainCall, options: TemporalCallOptions): Promise<AttemptResult<unknown>> {
  try {
    return { result: await start(call, options) };
  } catch (error) {
    if (options.cancellation.cancelled && isCancellation(error)) throw new Cancelled();
    return replyFor(error, call);
  }
}
