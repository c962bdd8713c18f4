import type { Context } from "@temporalio/activity";
import { WithStartWorkflowOperation, WorkflowUpdateFailedError } from "@temporalio/client";
import type { ApplicationFailure } from "@temporalio/common";
import { messageOf } from "../../contracts/errors.js";
import { type Grant, limiterId, limiterWire, RENEWAL_MS } from "../../contracts/limiter.js";
import type { HeartbeatThread } from "../heartbeats/heartbeat-thread.js";
import type { Limiter } from "./limiter-reporter.js";

const REPORT_TIMEOUT_MS = 10_000;

/** This is short, so that if a worker dies while it runs the limiter, another takes over before any lease expires. */
const WORKFLOW_TASK_TIMEOUT_MS = 5_000;

/** A single failure is normal: the limiter may be ending, or continuing as new. */
const FAILURES_BEFORE_WARNING = 3;

/** Returns a limiter that reports to the limit's workflow on this task queue, and starts that if it is not running. */
export function temporalLimiter(
  { client, log }: Context,
  taskQueue: string,
  key: string,
  thread: HeartbeatThread,
): Limiter {
  const workflowId = limiterId(taskQueue, key);
  let failures = 0;
  const report: Limiter["report"] = async (report) => {
    const startWorkflowOperation = new WithStartWorkflowOperation(limiterWire.type, {
      workflowId,
      workflowIdConflictPolicy: "USE_EXISTING",
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      taskQueue,
    });
    // The client belongs to one activity, but a report serves many, so it must not abort with that activity.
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
  return {
    report,
    keepLease: (holder) =>
      thread.keepAlive({ workflowId, signalName: limiterWire.renew + holder, intervalMs: RENEWAL_MS }),
  };
}
