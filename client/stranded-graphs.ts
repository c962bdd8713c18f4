// A graph settles with its submitter by itself, unless it is terminated or times out, after which it runs no more code.
// Its store has never heard of it then, so only Temporal can say which submitter still waits for it.
import type { WorkflowExecutionInfo } from "@temporalio/client";
import type { Envelope } from "../contracts/envelope.js";
import { type Settlement, settlementKey } from "../contracts/graphs/settlement.js";
import { SUBMITTED_GRAPH, type Submission } from "../contracts/graphs/submission.js";
import { wire } from "../contracts/wire.js";
import { decodePayloads, eventsOf } from "../internals/temporal-history.js";
import type { ClientContext } from "./context.js";

const COST_TIMEOUT_MS = 5_000;

/** A graph that an application has submitted. */
export interface FoundGraph {
  store: string;
  /** What it would be settled with, were it cancelled now at no cost. */
  settlement: Settlement;
}

async function readGraph({ temporal }: ClientContext, run: WorkflowExecutionInfo): Promise<FoundGraph | undefined> {
  for await (const { workflowExecutionStartedEventAttributes: start } of eventsOf(temporal, run)) {
    const [input] = await decodePayloads(temporal, start?.input);
    const { submitter, graph } = (input ?? {}) as Partial<Submission>;
    if (typeof submitter?.id !== "string") break;
    const settlement: Settlement = {
      submitterId: submitter.id,
      graphId: run.workflowId,
      idempotencyKey: settlementKey(start?.firstExecutionRunId ?? run.runId, run.workflowId),
      status: "cancelled",
      continuation: graph?.continuation ?? "message",
      costUsd: 0,
      settledAt: (run.closeTime ?? new Date()).toISOString(),
    };
    return { store: submitter.store, settlement };
  }
  return undefined;
}

/** Returns the graphs of the task queue that are open, or those that Temporal has ended. */
export async function findGraphs(context: ClientContext, state: "open" | "stranded"): Promise<FoundGraph[]> {
  const { workflow } = context.temporal;
  const status = state === "open" ? "= 'Running'" : "IN ('Terminated', 'TimedOut')";
  const found: FoundGraph[] = [];
  for await (const run of workflow.list({
    query: `WorkflowType = '${SUBMITTED_GRAPH}' AND ExecutionStatus ${status}`,
  })) {
    // A submitter may wait for a graph on any task queue. A reset terminates a run, and goes on in another.
    if (state === "stranded") {
      if (run.taskQueue !== context.taskQueue) continue;
      if ((await workflow.getHandle(run.workflowId).describe()).runId !== run.runId) continue;
    }
    const graph = await readGraph(context, run);
    if (graph !== undefined) found.push(graph);
  }
  return found;
}

/** Returns what a closed graph had spent, if a worker can replay it to say. */
export function costOf({ temporal }: ClientContext, graphId: string): Promise<number | undefined> {
  const ask = (): Promise<Envelope> => temporal.workflow.getHandle(graphId).query<Envelope>(wire.result);
  return temporal.withDeadline(Date.now() + COST_TIMEOUT_MS, ask).then(
    ({ metadata }) => metadata.cost_usd,
    () => undefined,
  );
}
