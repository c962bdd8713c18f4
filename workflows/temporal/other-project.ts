import { patched, scheduleLocalActivity, workflowInfo } from "@temporalio/workflow";
import { findOwner, type Invocation } from "../../contracts/operations.js";

/** Well within a workflow task's ten seconds. Once that task completes, the run is pinned to this version. */
const TIMEOUT_MS = 5_000;

/**
 * Call this first in a run whose workflow the bundle lacks. If another project on the task queue has the workflow, this
 * fails the workflow task. Nothing is then recorded, and each new attempt goes to the version that is current by then.
 */
export async function waitForOwnProject(): Promise<void> {
  if (!patched("perdure-other-project")) return;
  const { workflowType: workflow, taskQueue } = workflowInfo();
  const invocation: Invocation = { v: 1, op: findOwner.name, request: workflow };
  const options = { startToCloseTimeout: TIMEOUT_MS, retry: { maximumAttempts: 1 } };
  const owner = await scheduleLocalActivity(findOwner.name, [invocation], options).catch(({ cause, type, message }) => {
    // An earlier worker has no such operation.
    if ((cause?.type ?? type) === "no_route") return null;
    throw new Error(`cannot find out which project has the workflow "${workflow}": ${cause?.message ?? message}`);
  });
  if (owner === null) return;
  throw new Error(
    `the workflow "${workflow}" is in version ${owner}, and another project has taken the task queue "${taskQueue}". ` +
      "Give that project a task queue of its own, with PERDURE_TASK_QUEUE, and restart a worker of this workflow.",
  );
}
