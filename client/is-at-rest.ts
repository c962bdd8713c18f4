import type { ClientContext } from "./context.js";

/**
 * Whether Temporal has nothing in hand for a run, at any depth: no call in flight, and no signal that a worker has
 * yet to read. A root hears of its children's work late, so its envelope alone cannot say.
 */
export async function isAtRest(context: ClientContext, workflowId: string): Promise<boolean> {
  const { temporal, namespace } = context;
  const run = await temporal.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } });
  if (run.workflowExecutionInfo?.closeTime || run.pendingWorkflowTask || run.pendingActivities.length > 0) return false;
  for (const child of run.pendingChildren) {
    // A child has no Temporal run id until it has started.
    if (!child.runId || !(await isAtRest(context, child.workflowId ?? ""))) return false;
  }
  return true;
}
