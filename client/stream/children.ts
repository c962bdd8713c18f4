import { optionalTsToMs } from "@temporalio/common";
import type { HistoryEvent, WorkflowRef } from "../../internals/temporal-history.js";
import { ChildFinder } from "../child-finder.js";
import type { ClientContext } from "../context.js";

export interface Child extends WorkflowRef {
  type: string;
  startedAt: number;
  closedAt?: number;
}

/** The children of one workflow in the order they started, read from its history, which needs no worker and no key. */
export class Children {
  readonly all: Child[] = [];
  private readonly finder = new ChildFinder();
  /** By the id of the event that records each one's start. */
  private readonly byStart = new Map<string, Child>();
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
    const started = this.finder.take(event);
    if (started !== undefined) {
      const type = event.childWorkflowExecutionStartedEventAttributes?.workflowType?.name ?? "";
      const child = { ...started, type, startedAt: at };
      this.byStart.set(String(event.eventId), child);
      this.all.push(child);
    }
    const closed =
      event.childWorkflowExecutionCompletedEventAttributes ??
      event.childWorkflowExecutionFailedEventAttributes ??
      event.childWorkflowExecutionCanceledEventAttributes ??
      event.childWorkflowExecutionTerminatedEventAttributes ??
      event.childWorkflowExecutionTimedOutEventAttributes;
    const child = closed && this.byStart.get(String(closed.startedEventId));
    if (child) child.closedAt = at;
  }
}
