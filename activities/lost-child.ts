import type { Client } from "@temporalio/client";
import { findUndoable, UNDOABLE_QUERY, type Undoable } from "../contracts/lost-child.js";
import { type Handler, handle } from "./handler.js";

const TIMEOUT_MS = 30_000;

async function leftUndoable(client: Client, id: string): Promise<boolean> {
  const workflow = client.workflow.getHandle(id);
  // Temporal terminates the children of a closed workflow a moment later, and until then they may start a step.
  await workflow.result().catch(() => {});
  let answer: Undoable;
  try {
    answer = await workflow.query<Undoable>(UNDOABLE_QUERY);
  } catch (error) {
    if (error instanceof Error && error.name === "WorkflowNotFoundError") return false;
    // A workflow that never finished a task cannot be asked, and has done nothing.
    const { events } = await workflow.fetchHistory();
    return events?.some((event) => event.workflowTaskCompletedEventAttributes) !== false;
  }
  if (answer.started) return true;
  for (const child of answer.children) if (await leftUndoable(client, child)) return true;
  return false;
}

export const lostChildHandler: Handler = handle(findUndoable, async (id) => {
  // This is imported lazily, since the in-process host does not need Temporal.
  const { client } = (await import("@temporalio/activity")).Context.current();
  return client.withDeadline(Date.now() + TIMEOUT_MS, () => leftUndoable(client, id));
});
