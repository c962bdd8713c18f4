import type { Client } from "@temporalio/client";
import { isRecord } from "../../contracts/json.js";
import type { Invocation } from "../../contracts/operations.js";
import { childPath, fitId, indexedPath } from "../../contracts/paths.js";
import type { Encoded } from "../../contracts/values.js";
import { internalWire } from "../../contracts/wire.js";
import {
  decodePayloads,
  failureDetail,
  type HistoryEvent,
  localActivityIn,
  type Payloads,
  type WorkflowRef,
} from "../../internals/temporal-history.js";
import { startsPartOfRun } from "../histories.js";
import type { AgentLog } from "./agent-log.js";

/** Tells an {@link AgentLog} of the operations in one history. It is given the events in order, with their payloads. */
export class HistoryReader {
  /** The children that are part of the run. */
  readonly children: WorkflowRef[] = [];
  /** By the id of the event that scheduled each. */
  private readonly underWay = new Map<string, Invocation>();
  private readonly ours = new Set<unknown>();

  constructor(
    private readonly temporal: Client,
    private readonly rootId: string,
    private readonly log: AgentLog,
  ) {}

  async take(event: HistoryEvent): Promise<void> {
    await this.takeActivity(event);
    await this.takeChild(event);
    const local = localActivityIn(event);
    if (!local?.result) return;
    const invocation = ((await this.decode(local.input)) ?? { op: local.type }) as Partial<Invocation>;
    this.log.ended(invocation, await this.decode(local.result));
  }

  private async takeActivity(event: HistoryEvent): Promise<void> {
    const { log, underWay } = this;
    const scheduled = event.activityTaskScheduledEventAttributes;
    const invocation = scheduled && (await this.decode(scheduled.input));
    // The argument of a team's own activity may be anything.
    if (isRecord(invocation) && String(invocation.op).startsWith(internalWire.systemPrefix)) {
      underWay.set(String(event.eventId), invocation as unknown as Invocation);
      log.began(invocation);
    }
    const completed = event.activityTaskCompletedEventAttributes;
    const failed = event.activityTaskFailedEventAttributes;
    const id = String((completed ?? failed)?.scheduledEventId);
    const ended = underWay.get(id);
    if (ended === undefined) return;
    if (completed) log.ended(ended, await this.decode(completed.result));
    else log.failed(ended, await failureDetail(this.temporal, failed?.failure));
    underWay.delete(id);
  }

  private async takeChild(event: HistoryEvent): Promise<void> {
    if (startsPartOfRun(event)) this.ours.add(event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId);
    const started = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution as WorkflowRef | undefined;
    if (started && this.ours.has(started.workflowId))
      this.children.push({ workflowId: started.workflowId, runId: started.runId });

    const completed = event.childWorkflowExecutionCompletedEventAttributes;
    const path = completed && this.callRunBy(completed.workflowExecution?.workflowId, completed.workflowType?.name);
    if (!path) return;
    const { outcome } = (await this.decode(completed.result)) as { outcome?: { status: string; value?: Encoded } };
    if (outcome?.status === "succeeded") this.log.returned(path, outcome.value?.wire ?? null);
  }

  /** Returns the path of the call that a child runs, if it runs one. A long id does not hold all of its path. */
  private callRunBy(childId?: string | null, workflow?: string | null): string | undefined {
    const paths = [...this.log.models].flatMap(([step, { calls, answered }]) =>
      calls.slice(answered).map((_, index) => childPath(step, indexedPath(String(workflow), answered + index))),
    );
    return paths.find((path) => fitId(`${this.rootId}/${path}`) === childId);
  }

  private async decode(payloads: Payloads): Promise<unknown> {
    return (await decodePayloads(this.temporal, payloads))[0];
  }
}
