import type { Context } from "@temporalio/activity";
import { WithStartWorkflowOperation, WorkflowUpdateFailedError } from "@temporalio/client";
import type { ApplicationFailure } from "@temporalio/common";
import { messageOf } from "../../contracts/errors.js";
import { type Grant, limiterId, limiterWire } from "../../contracts/limiter.js";
import type { Limiter } from "./pump.js";

const REPORT_TIMEOUT_MS = 10_000;

/** Short, so that a worker that dies while it runs the limiter costs the others no lease. */
const WORKFLOW_TASK_TIMEOUT_MS = 5_000;

/** One failure is usual: the limiter may be ending, or continuing as new. */
const FAILURES_BEFORE_WARNING = 3;

/** Reaches the workflow that decides a limit for the runs of a task queue, and starts it if there is none. */
export function temporalLimiter({ client, log }: Context, taskQueue: string, key: string): Limiter {
  let failures = 0;
  return async (report) => {
    const startWorkflowOperation = new WithStartWorkflowOperation(limiterWire.type, {
      workflowId: limiterId(taskQueue, key),
      workflowIdConflictPolicy: "USE_EXISTING",
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      taskQueue,
    });
    // A report serves many activities, so it must not stop with the one whose client it has borrowed.
    const grant = await client
      .withAbortSignal(AbortSignal.timeout(REPORT_TIMEOUT_MS), () =>
        client.workflow.executeUpdateWithStart(limiterWire.report, { args: [report], startWorkflowOperation }),
      )
      .catch((error) => {
        const refusal = error instanceof WorkflowUpdateFailedError ? (error.cause as ApplicationFailure) : undefined;
        if (refusal?.type === limiterWire.unchanged) return [];
        if (++failures === FAILURES_BEFORE_WARNING) {
          log.warn(`Calls of "${key}" wait until their limiter can be reached: ${messageOf(error.cause ?? error)}`);
        }
      });
    if (grant !== undefined) failures = 0;
    return grant as Grant | undefined;
  };
}
