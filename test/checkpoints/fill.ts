import { Client } from "@temporalio/client";
import { until } from "../support/until.js";

/** Fills a workflow's history, with three signals that it ignores, from a client that puts nothing in storage. */
export async function fill({ connection, options }: Client, workflowId: string) {
  const handle = new Client({ connection, namespace: options.namespace }).workflow.getHandle(workflowId);
  const { runId } = await handle.describe();
  for (let signals = 0; signals < 3; signals++) await handle.signal("ballast", "x".repeat(1_500_000));
  return runId;
}

/** Fills the history of a root that is at rest, and waits for the next. Returns Temporal's run id of the full one. */
export async function continued(client: Client, workflowId: string) {
  const full = await fill(client, workflowId);
  const handle = client.workflow.getHandle(workflowId);
  // The size that a workflow task is told may leave out the latest signals, so an empty message starts another task.
  const nudge = () => handle.signal("perdure.message", []);
  await until(async () => (await handle.describe()).runId !== full || nudge(), Boolean, 30_000);
  return full;
}

/** Removes a closed history, as the end of its retention would. */
export async function expire(client: Client, workflowId: string, runId: string) {
  const { namespace } = client.options;
  await client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } });
  const reading = () => client.workflow.getHandle(workflowId, runId).fetchHistory();
  await until(() =>
    reading().then(
      () => false,
      () => true,
    ),
  );
}
