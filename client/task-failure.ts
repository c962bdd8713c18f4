// A run is wedged when a workflow task of its root, or of a child, fails or times out at every attempt. No query can
// say so: it waits for that task to end. The server can. It describes the pending task, and history has the failures
// since the last task that completed. A worker reports only the first of those and lets later attempts time out, so
// one reported failure counts at once. One timeout does not, since a worker that dies leaves one too.
import { tsToMs } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import type { TaskFailure } from "../contracts/envelope.js";
import { clip } from "../contracts/text.js";
import { failureMessage, type HistoryEvent } from "../internals/temporal-history.js";
import type { ClientContext } from "./context.js";
import { ignoreNotFound } from "./grpc-errors.js";
import { inGroups } from "./in-groups.js";

export type RawDescription = temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;

const TIMEOUT_TYPE_START_TO_CLOSE = 1;
const PARENT_CLOSE_POLICY_ABANDON = 2;

/**
 * The values of `WorkflowTaskFailedCause` with which the server has a sound task done again: an unhandled command, a
 * reset of the sticky queue, a forced close, a failover, and a reset of the workflow.
 */
const ROUTINE_CAUSES: readonly unknown[] = [1, 13, 17, 18, 20];

/** A signal starts the count of attempts anew, so a first attempt that is this old may be a failing task's too. */
const SUSPECT_AGE_MS = 1000;

const MESSAGE_BYTES = 2000;

const TIMES_OUT =
  "its workflow task times out at each attempt: the worker dies, or does not finish replaying and running it in time";

export const taskFailure = (runId: string, message: string): TaskFailure => ({
  run_id: runId,
  message: clip(message, MESSAGE_BYTES),
});

export function describeRaw(
  { temporal, namespace }: ClientContext,
  execution: { workflowId: string; runId?: string },
): Promise<RawDescription | undefined> {
  return temporal.workflowService.describeWorkflowExecution({ namespace, execution }).catch(ignoreNotFound);
}

/** Returns why this workflow's own task keeps failing, if it does. */
export async function ownTaskFailure(
  context: ClientContext,
  described: RawDescription | undefined,
): Promise<TaskFailure | undefined> {
  const task = described?.pendingWorkflowTask;
  const execution = described?.workflowExecutionInfo?.execution;
  if (!task || !execution?.workflowId) return undefined;
  const attempt = task.attempt ?? 1;
  if (attempt === 1 && Date.now() - tsToMs(task.scheduledTime ?? {}) < SUSPECT_AGE_MS) return undefined;

  let timeouts = 0;
  for await (const event of latestEvents(context, execution)) {
    if (event.workflowTaskCompletedEventAttributes) break;
    if (event.workflowTaskTimedOutEventAttributes?.timeoutType === TIMEOUT_TYPE_START_TO_CLOSE) timeouts++;
    const failed = event.workflowTaskFailedEventAttributes;
    if (!failed || ROUTINE_CAUSES.includes(failed.cause)) continue;
    const message = await failureMessage(context.temporal, failed.failure);
    return taskFailure(execution.workflowId, message || "its workflow task fails, and no reason was given");
  }
  // History leaves out the attempts after the first.
  return timeouts > 1 || (timeouts === 1 && attempt > 2) ? taskFailure(execution.workflowId, TIMES_OUT) : undefined;
}

/** Returns the failure of the nearest descendant whose task keeps failing. A detached run is no descendant. */
export async function childTaskFailure(
  context: ClientContext,
  described: RawDescription | undefined,
): Promise<TaskFailure | undefined> {
  for (let level = [described]; level.length > 0; ) {
    const children = level
      .flatMap((parent) => parent?.pendingChildren ?? [])
      .filter(({ runId, parentClosePolicy }) => runId && parentClosePolicy !== PARENT_CLOSE_POLICY_ABANDON);
    level = await inGroups(children, ({ workflowId }) => describeRaw(context, { workflowId: workflowId ?? "" }));
    const failure = (await inGroups(level, (child) => ownTaskFailure(context, child))).find(Boolean);
    if (failure !== undefined) return failure;
  }
  return undefined;
}

/** Yields a workflow's events, the latest first. */
async function* latestEvents(
  { temporal, namespace }: ClientContext,
  execution: temporal.api.common.v1.IWorkflowExecution,
): AsyncIterable<HistoryEvent> {
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace, execution, maximumPageSize: 100, nextPageToken };
    const page = await temporal.workflowService.getWorkflowExecutionHistoryReverse(request);
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}
