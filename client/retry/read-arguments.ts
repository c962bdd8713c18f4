import { decodePayloads, eventsOf, type WorkflowRef } from "../../internals/temporal-history.js";
import type { ClientContext } from "../context.js";

/** Returns the input and the options that a run was started with, in wire form. */
export async function argumentsOf({ temporal }: ClientContext, { workflowId, runId }: WorkflowRef): Promise<unknown[]> {
  for await (const first of eventsOf(temporal, { workflowId, runId })) {
    return decodePayloads(temporal, first.workflowExecutionStartedEventAttributes?.input);
  }
  return [];
}
