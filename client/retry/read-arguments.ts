import { decodePayloads, eventsOf, type WorkflowRef } from "../../internals/temporal-history.js";
import type { ClientContext } from "../context.js";

/** Returns the arguments that a history was started with, in wire form, and the run id of the history before it. */
export async function readStart(
  { temporal }: ClientContext,
  { workflowId, runId }: WorkflowRef,
): Promise<{ args: unknown[]; continuedFrom?: string | null }> {
  for await (const { workflowExecutionStartedEventAttributes: started } of eventsOf(temporal, { workflowId, runId })) {
    return { args: await decodePayloads(temporal, started?.input), continuedFrom: started?.continuedExecutionRunId };
  }
  return { args: [] };
}

/** Returns the input and the options that a run was started with, in wire form. */
export async function argumentsOf(context: ClientContext, workflow: WorkflowRef): Promise<unknown[]> {
  return (await readStart(context, workflow)).args;
}
