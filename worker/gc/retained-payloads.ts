import type { WorkflowService } from "@temporalio/client";
import type { Payload } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { ifFound, pages } from "../service-calls.js";

/** Some of the payloads of a run or a schedule. */
export interface RetainedPayloads {
  /** Names the run or the schedule in errors, as in `run "order-7"`. */
  holder: string;
  taskQueue: string;
  payloads: Payload[];
}

type Visit = (retained: RetainedPayloads) => Promise<void>;

/** How many histories are read at once. */
const RUNS_PER_BATCH = 8;

/** Finds payloads by their shape, so that no field of any message, present or future, is passed over. */
function payloadsIn(message: unknown): Payload[] {
  if (typeof message !== "object" || message === null || message instanceof Uint8Array) return [];
  if ("metadata" in message && "data" in message && message.data instanceof Uint8Array) return [message as Payload];
  return Object.values(message).flatMap(payloadsIn);
}

async function visitRun(
  service: WorkflowService,
  namespace: string,
  { execution, taskQueue, closeTime }: temporal.api.workflow.v1.IWorkflowExecutionInfo,
  visit: Visit,
): Promise<void> {
  const holder = `run ${JSON.stringify(execution?.workflowId)}`;
  const visitMessage = (message: unknown): Promise<void> =>
    visit({ holder, taskQueue: taskQueue ?? "", payloads: payloadsIn(message) });
  // Heartbeat details are in no history.
  if (!closeTime) await visitMessage(await ifFound(service.describeWorkflowExecution({ namespace, execution })));
  // A run that is not found has passed its retention since it was listed.
  const history = pages((nextPageToken) =>
    ifFound(service.getWorkflowExecutionHistory({ namespace, execution, nextPageToken })),
  );
  for await (const page of history) await visitMessage(page.history);
}

/** Visits every payload that the server retains in a namespace, on any task queue. Returns the number of runs. */
export async function visitRetainedPayloads(
  service: WorkflowService,
  namespace: string,
  visit: Visit,
): Promise<number> {
  let runs = 0;
  for await (const { executions } of pages((nextPageToken) =>
    service.listWorkflowExecutions({ namespace, nextPageToken }),
  )) {
    runs += executions.length;
    for (let start = 0; start < executions.length; start += RUNS_PER_BATCH) {
      const batch = executions.slice(start, start + RUNS_PER_BATCH);
      await Promise.all(batch.map((run) => visitRun(service, namespace, run, visit)));
    }
  }
  for await (const { schedules } of pages((nextPageToken) => service.listSchedules({ namespace, nextPageToken }))) {
    for (const { scheduleId } of schedules) {
      const description = await ifFound(service.describeSchedule({ namespace, scheduleId }));
      await visit({
        holder: `schedule ${JSON.stringify(scheduleId)}`,
        taskQueue: description?.schedule?.action?.startWorkflow?.taskQueue?.name ?? "",
        payloads: payloadsIn(description),
      });
    }
  }
  return runs;
}
