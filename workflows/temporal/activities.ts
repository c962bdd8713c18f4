import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  patched,
  scheduleActivity,
  scheduleLocalActivity,
  sleep,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import { Cancelled, messageOf } from "../../contracts/errors.js";
import { BACKOFF_COEFFICIENT, heartbeatTimeoutMs } from "../../contracts/heartbeats.js";
import { isRecord } from "../../contracts/json.js";
import { limiterWire } from "../../contracts/limiter.js";
import {
  type AttemptResult,
  BLOCKED,
  CANNOT_RUN,
  type Fault,
  type Invocation,
  LOST,
  runTool,
} from "../../contracts/operations.js";
import { type PlainCall, runPlainCall } from "../../contracts/temporal-target.js";
import { clip } from "../../contracts/text.js";
import { givenEnvironment } from "./environment.js";
import { summary } from "./markdown.js";
import { isOwnHistory, neverConfirmed, wasWaiting } from "./not-begun.js";
import { callPlain, type TemporalCallOptions } from "./plain-call.js";

/**
 * A handler enforces its own timeout, and heartbeats show whether its worker lives. Temporal's limit on an attempt
 * therefore only has to outlast an outage of storage, and any timeout from Temporal means that the attempt was lost.
 */
const SLACK_MS = { activity: 86_400_000, local: 600_000 };

const STORAGE_RETRY_MS = 3_000;

/** An attempt that is never heard of may be killing workers before it begins, as by the size of its input. */
const MOST_SILENT_ATTEMPTS = 20;

/** The retry policy of a call that waits for a permit: Temporal offers it to workers again until one starts it. */
const UNTIL_STARTED = {
  nonRetryableErrorTypes: ["TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose", "ExternalStorageDriverError"],
};

function schedule(invocation: Invocation, options: TemporalCallOptions, waitsForPermit: boolean): Promise<unknown> {
  const type = clip(options.type ?? invocation.op, 255);
  const local = options.dispatch === "local" && options.taskQueue === undefined && !waitsForPermit;
  const common = {
    startToCloseTimeout: Math.ceil(options.timeoutMs ?? 0) + SLACK_MS[local ? "local" : "activity"],
    // The interpreter owns retries.
    retry: {
      ...(waitsForPermit ? UNTIL_STARTED : { maximumAttempts: 1 }),
      backoffCoefficient: invocation.v === 2 ? BACKOFF_COEFFICIENT.confirms : undefined,
    },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    summary: options.path === "" ? undefined : summary(options.path),
  };
  // `perdure retry` reads a tool's input from history, where a local activity leaves it only if asked to.
  return local
    ? scheduleLocalActivity(type, [invocation], { ...common, includeArgumentsInMarker: invocation.op === runTool.name })
    : scheduleActivity(type, [invocation], {
        ...common,
        // Replay does not compare an activity's options, so this may differ from one worker to the next.
        heartbeatTimeout: heartbeatTimeoutMs(givenEnvironment()?.heartbeatIntervalMs),
        taskQueue: options.taskQueue,
        priority: options.priority,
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

/** Whether a worker of an older release has refused an invocation that it would have had to confirm. */
const isFromOlderWorker = (cause: unknown): boolean =>
  cause instanceof ApplicationFailure && cause.type === "no_route" && cause.message.startsWith(CANNOT_RUN);

function replyFor(error: unknown): AttemptResult<never> {
  const cause = causeOf(error);
  // A cancellation that nobody here asked for is that of a worker that is shutting down.
  if (cause instanceof TimeoutFailure || isCancellation(error)) return { lost: true };
  if (!(cause instanceof ApplicationFailure))
    return { fault: { code: "tool_failed", message: messageOf(cause), retryable: "no" } };
  if (cause.type === LOST) return { lost: true };
  if (cause.type === BLOCKED) return { fault: { code: "timeout", message: cause.message, retryable: "if-safe" } };
  const [detail] = cause.details ?? [];
  if (isRecord(detail) && "retryable" in detail) return { fault: detail as unknown as Fault };
  return { fault: storageFault(cause) ?? { code: "tool_failed", message: cause.message, retryable: "no" } };
}

/**
 * One attempt, as an activity. Call it in the scope of `options.cancellation`. An activity that is known to have done no
 * work is no attempt, and is scheduled again here.
 *
 * A call confirms if it asks to, if it has gone back to wait for a permit, or if its last attempt was lost. So a call
 * that workers take and never begin is lost at most once, while one that kills them is lost every time.
 */
export async function callActivity<Result>(
  op: string,
  request: unknown,
  options: TemporalCallOptions,
  lostPaths: Set<string>,
): Promise<AttemptResult<Result>> {
  if (op === runPlainCall.name) return callPlain(request as PlainCall, options) as Promise<AttemptResult<Result>>;
  const from = options.taskQueue && workflowInfo().taskQueue;
  let confirms = lostPaths.delete(options.path) || options.confirms === true;
  for (let waitsForPermit = false, silent = 0; ; ) {
    const bound = confirms && silent < MOST_SILENT_ATTEMPTS && isOwnHistory();
    try {
      return {
        result: (await schedule({ v: confirms ? 2 : 1, op, request, from }, options, waitsForPermit)) as Result,
      };
    } catch (error) {
      if (options.cancellation.cancelled && isCancellation(error)) throw new Cancelled();
      const cause = causeOf(error);
      if (wasRequeued(error) || wasWaiting(cause)) {
        // A local call is requeued whether or not it would have had to wait.
        confirms ||= waitsForPermit || options.dispatch !== "local";
        waitsForPermit = true;
      } else if (error instanceof ActivityFailure && neverConfirmed(cause, error.activityId, bound)) silent++;
      else if (confirms && isFromOlderWorker(cause) && patched("perdure-older-worker")) confirms = false;
      else if (storageFault(cause)?.code === "storage_unreachable") {
        await sleep(STORAGE_RETRY_MS, { summary: "wait for storage" });
        continue;
      } else {
        const reply = replyFor(error);
        if ("lost" in reply) lostPaths.add(options.path);
        return reply;
      }
    }
    options.cancellation.throwIfCancelled();
  }
}
