import { optionalTsToMs } from "@temporalio/common";
import type { HistoryEvent, WorkflowRef } from "../../internals/temporal-history.js";
import type { ClientContext } from "../context.js";
import { startsPartOfRun } from "../histories.js";

export interface Child extends WorkflowRef {
  type: string;
  startedAt: number;
  closedAt?: number;
}

/** The children of one workflow in the order they started, read from its history, which needs no worker and no key. */
export class Children {
  readonly all: Child[] = [];
  /** Perdure's children, by the id of the event that initiated each. A child that is not Perdure's is left out. */
  private readonly ours = new Map<string, Child | undefined>();
  private unread: HistoryEvent[] = [];
  private nextPageToken?: Uint8Array;
  private length = 0;

  constructor(
    private readonly context: ClientContext,
    private readonly execution: WorkflowRef,
    /** Is given each event too. */
    private readonly onEvent?: (event: HistoryEvent) => Promise<void>,
  ) {}

  /** Reads the history up to the event with the id `length`, which must exist. */
  async readTo(length: number): Promise<void> {
    const { temporal, namespace } = this.context;
    while (this.length < length) {
      if (this.unread.length === 0) {
        const { execution, nextPageToken } = this;
        // Only a long poll gives a token at the end of an open history.
        const request = { namespace, execution, nextPageToken, waitNewEvent: true };
        const page = await temporal.workflowService.getWorkflowExecutionHistory(request);
        this.unread = (page.history?.events ?? []).reverse();
        this.nextPageToken = page.nextPageToken;
      }
      const event = this.unread.at(-1);
      if (event !== undefined && Number(event.eventId) > this.length) {
        await this.onEvent?.(event);
        this.take(event);
      }
      this.unread.pop();
    }
  }

  private take(event: HistoryEvent): void {
    this.length = Number(event.eventId);
    const at = optionalTsToMs(event.eventTime) ?? 0;
    if (startsPartOfRun(event)) this.ours.set(String(event.eventId), undefined);

    const started = event.childWorkflowExecutionStartedEventAttributes;
    if (started && this.ours.has(String(started.initiatedEventId))) {
      const { workflowId, runId } = started.workflowExecution as WorkflowRef;
      const child = { workflowId, runId, type: started.workflowType?.name ?? "", startedAt: at };
      this.ours.set(String(started.initiatedEventId), child);
      this.all.push(child);
    }
    const closed =
      event.childWorkflowExecutionCompletedEventAttributes ??
      event.childWorkflowExecutionFailedEventAttributes ??
      event.childWorkflowExecutionCanceledEventAttributes ??
      event.childWorkflowExecutionTerminatedEventAttributes ??
      event.childWorkflowExecutionTimedOutEventAttributes;
    const child = closed && this.ours.get(String(closed.initiatedEventId));
    if (child) child.closedAt = at;
  }
}
