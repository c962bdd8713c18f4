import { internalWire } from "../contracts/wire.js";
import type { HistoryEvent, WorkflowRef } from "../internals/temporal-history.js";

/**
 * Finds in one history the children that run some of the run's steps. A ledger runs none, and nor does a team's own
 * workflow. A detached run has steps of its own, whose paths may be the same as this run's.
 */
export class ChildFinder {
  /** The ids of the events that have initiated those children. */
  private readonly initiated = new Set<string>();

  /** Takes the history's next event, and returns the child whose start it records, if that is one of those. */
  take(event: HistoryEvent): WorkflowRef | undefined {
    const { memo, workflowType } = event.startChildWorkflowExecutionInitiatedEventAttributes ?? {};
    if (memo?.fields?.[internalWire.rootMemo] && !workflowType?.name?.startsWith(internalWire.systemPrefix))
      this.initiated.add(String(event.eventId));

    const started = event.childWorkflowExecutionStartedEventAttributes;
    if (!started || !this.initiated.delete(String(started.initiatedEventId))) return undefined;
    const { workflowId, runId } = started.workflowExecution as WorkflowRef;
    return { workflowId, runId };
  }
}
