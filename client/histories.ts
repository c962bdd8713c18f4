// A run that lives long continues as new, so its root has many histories, each of which names the one before it. The
// server keeps each for the namespace's retention, counted from that history's own end.
import type { WorkflowRef } from "../internals/temporal-history.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, hasContinued } from "./describe-run.js";
import { ignoreNotFound } from "./grpc-errors.js";

/** Temporal's own retry policy and cron also start one history after another, but each of those is a run by itself. */
export const CONTINUE_AS_NEW_INITIATOR_WORKFLOW = 1;

export interface Histories {
  /** Oldest first. */
  retained: WorkflowRef[];
  /** There was one before those, which has expired. */
  expired: boolean;
}

/** Returns the root's histories, up to the one that `run` describes. None before `since`, a Temporal run id, is read. */
export async function historiesOf(context: ClientContext, run: DescribedRun, since?: string): Promise<Histories> {
  const { temporal, namespace } = context;
  const { workflowId } = run;
  if (!hasContinued(run)) return { retained: [{ workflowId, runId: run.runId }], expired: false };
  const retained: WorkflowRef[] = [];
  for (let runId: string | null | undefined = run.runId; runId; ) {
    const execution: WorkflowRef = { workflowId, runId };
    const page = await temporal.workflowService
      .getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 1, skipArchival: true })
      .catch(ignoreNotFound);
    if (page === undefined) return { retained: retained.reverse(), expired: true };
    retained.push(execution);
    const started = page.history?.events?.[0]?.workflowExecutionStartedEventAttributes;
    if (runId === since || started?.initiator !== CONTINUE_AS_NEW_INITIATOR_WORKFLOW) break;
    runId = started.continuedExecutionRunId;
  }
  return { retained: retained.reverse(), expired: false };
}
