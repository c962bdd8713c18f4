import type { Client } from "@temporalio/client";
import { childPath, fitId, indexedPath } from "../../contracts/paths.js";
import type { Encoded } from "../../contracts/values.js";
import { decodePayloads, type HistoryEvent, type WorkflowRef } from "../../internals/temporal-history.js";
import { ChildFinder } from "../child-finder.js";
import { HistoryOperations } from "../history-operations.js";
import type { AgentLog } from "./agent-log.js";

/** Tells an {@link AgentLog} of the operations in one history. It is given the events in order, with their payloads. */
export class HistoryReader {
  /** The children that are part of the run. */
  readonly children: WorkflowRef[] = [];
  private readonly operations: HistoryOperations;
  private readonly finder = new ChildFinder();

  constructor(
    private readonly temporal: Client,
    private readonly rootId: string,
    private readonly log: AgentLog,
  ) {
    this.operations = new HistoryOperations(temporal, log);
  }

  async take(event: HistoryEvent): Promise<void> {
    await this.operations.take(event);
    await this.takeChild(event);
  }

  private async takeChild(event: HistoryEvent): Promise<void> {
    const started = this.finder.take(event);
    if (started !== undefined) this.children.push(started);

    const completed = event.childWorkflowExecutionCompletedEventAttributes;
    const path = completed && this.callRunBy(completed.workflowExecution?.workflowId, completed.workflowType?.name);
    if (!path) return;
    const [result] = await decodePayloads(this.temporal, completed.result);
    const { outcome } = result as { outcome?: { status: string; value?: Encoded } };
    if (outcome?.status === "succeeded") this.log.returned(path, outcome.value?.wire ?? null);
  }

  /** Returns the path of the call that a child runs, if it runs one. A long id does not hold all of its path. */
  private callRunBy(childId?: string | null, workflow?: string | null): string | undefined {
    const paths = [...this.log.models].flatMap(([step, { calls, answered }]) =>
      calls.slice(answered).map((_, index) => childPath(step, indexedPath(String(workflow), answered + index))),
    );
    return paths.find((path) => fitId(`${this.rootId}/${path}`) === childId);
  }
}
