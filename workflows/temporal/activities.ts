import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  scheduleActivity,
  scheduleLocalActivity,
  sleep,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import { Cancelled, messageOf } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { limiterWire } from "../../contracts/limiter.js";
import { type AttemptResult, type Fault, type Invocation, LOST, runTool } from "../../contracts/operations.js";
import { type PlainCall, runPlainCall } from "../../contracts/temporal-target.js";
import { clip } from "../../contracts/text.js";
import type { CallOptions } from "../host.js";
import { summary } from "./markdown.js";
import { callPlain } from "./plain-call.js";

const HEARTBEAT_TIMEOUT_MS = 10_000;

/**
 * A handler enforces its own timeout, and heartbeats show whether its worker lives. Temporal's limit on an attempt
 * therefore only has to outlast an outage of storage, and any timeout from Temporal means that the attempt was lost.
 */
const SLACK_MS = { activity: 86_400_000, local: 600_000 };

const STORAGE_RETRY_MS = 3_000;

/** The retry policy of a call that waits for a permit: Temporal offers it to workers again until one starts it. */
const UNTIL_STARTED = {
  nonRetryableErrorTypes: ["TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose", "ExternalStorageDriverError"],
};

function schedule(invocation: Invocation, options: CallOptions, waitsForPermit: boolean): Promise<unknown> {
  const type = clip(options.type ?? invocation.op, 255);
  const local = options.dispatch === "local" && options.taskQueue === undefined && !waitsForPermit;
  const common = {
    startToCloseTimeout: Math.ceil(options.timeoutMs ?? 0) + SLACK_MS[local ? "local" : "activity"],
    // The interpreter owns retries.
    retry: waitsForPermit ? UNTIL_STARTED : { maximumAttempts: 1 },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    summary: options.path === "" ? undefined : summary(options.path),
  };
  // `perdure retry` reads a tool's input from history, where a local activity leaves it only if asked to.
  return local
    ? scheduleLocalActivity(type, [invocation], { ...common, includeArgumentsInMarker: invocation.op === runTool.name })
    : scheduleActivity(type, [invocation], {
        ...common,
        heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
        taskQueue: options.taskQueue,
      });
}

const causeOf = (error: unknown): unknown => (error instanceof ActivityFailure ? error.cause : error);

/**
 * The SDK fails an activity whose input it cannot fetch from storage, before the handler starts. Only the message of
 * our `RunError` survives in that failure, so the code is parsed back out of it.
 */
function storageFault(failure: unknown): Fault | undefined {
  const isFromStorage = failure instanceof ApplicationFailure && failure.type === "ExternalStorageDriverError";
  if (!isFromStorage || failure.details?.length) return undefined;
  const [, code, message] = /^(?:step '.*?': )?(\w+) — (.*)$/s.exec(failure.cause?.message ?? "") ?? [];
  return code && message ? { code, message, retryable: "no" } : undefined;
}

function wasRequeued(error: unknown): boolean {
  const cause = causeOf(error);
  return cause instanceof ApplicationFailure && cause.type === limiterWire.busy && !cause.nonRetryable;
}

function replyFor(error: unknown): AttemptResult<never> {
  const cause = causeOf(error);
  // A cancellation that nobody here asked for is that of a worker that is shutting down.
  if (cause instanceof TimeoutFailure || isCancellation(error)) return { lost: true };
  if (!(cause instanceof ApplicationFailure))
    return { fault: { code: "tool_failed", message: messageOf(cause), retryable: "no" } };
  if (cause.type === LOST) return { lost: true };
  const [detail] = cause.details ?? [];
  if (isRecord(detail) && "retryable" in detail) return { fault: detail as unknown as Fault };
  return { fault: storageFault(cause) ?? { code: "tool_failed", message: cause.message, retryable: "no" } };
}

/** One attempt, as an activity. Call it in the scope of `options.cancellation`. */
export async function callActivity<Result>(
  op: string,
  request: unknown,
  options: CallOptions,
): Promise<AttemptResult<Result>> {
  if (op === runPlainCall.name) return callPlain(request as PlainCall, options) as Promise<AttemptResult<Result>>;
  const from = options.taskQueue && workflowInfo().taskQueue;
  for (let waitsForPermit = false; ; ) {
    try {
      return { result: (await schedule({ v: 1, op, request, from }, options, waitsForPermit)) as Result };
    } catch (error) {
      if (options.cancellation.cancelled && isCancellation(error)) throw new Cancelled();
      if (wasRequeued(error)) {
        options.cancellation.throwIfCancelled();
        waitsForPermit = true;
        continue;
      }
      if (storageFault(causeOf(error))?.code !== "storage_unreachable") return replyFor(error);
    }
    await sleep(STORAGE_RETRY_MS, { summary: "wait for storage" });
  }
}
