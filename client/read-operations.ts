import { eventsOf, type WorkflowRef } from "../internals/temporal-history.js";
import { ChildFinder } from "./child-finder.js";
import type { ClientContext } from "./context.js";
import { ignoreNotFound } from "./grpc-errors.js";
import { HistoryOperations, type OperationListener } from "./history-operations.js";

const HISTORIES_AT_ONCE = 8;

/** Returns the children that the history has started, and that are part of its run. */
async function readHistory(
  { temporal }: ClientContext,
  workflow: WorkflowRef,
  listener: OperationListener,
): Promise<WorkflowRef[]> {
  const operations = new HistoryOperations(temporal, listener);
  const children: WorkflowRef[] = [];
  const finder = new ChildFinder();
  for await (const event of eventsOf(temporal, workflow)) {
    const child = finder.take(event);
    if (child !== undefined) children.push(child);
    await operations.take(event);
  }
  return children;
}

/**
 * Tells `listener` of the operations in some of a root's histories, and in those of their children. Each of the root's is
 * read with all its children before the next, since a step may run again after an upgrade. Returns all that were read.
 * A missing history must never be taken to mean that its steps have not run, so that throws what `expired` returns.
 */
export async function readOperations(
  context: ClientContext,
  histories: readonly WorkflowRef[],
  listener: OperationListener,
  expired: (workflowId: string) => Error,
): Promise<WorkflowRef[]> {
  const workflows: WorkflowRef[] = [];
  const read = (workflow: WorkflowRef): Promise<WorkflowRef[]> =>
    readHistory(context, workflow, listener).catch((error) => {
      ignoreNotFound(error);
      throw expired(workflow.workflowId);
    });
  for (const history of histories) {
    for (let next = workflows.push(history) - 1; next < workflows.length; ) {
      const group = workflows.slice(next, next + HISTORIES_AT_ONCE);
      next += group.length;
      for (const children of await Promise.all(group.map(read))) workflows.push(...children);
    }
  }
  return workflows;
}
