import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "@temporalio/activity";
import type { Client } from "@temporalio/client";
import { messageOf } from "../../contracts/errors.js";
import { type Claim, findAbandoned, semaphoreWire } from "../../contracts/semaphore.js";
import { sha256 } from "../../storage/content.js";
import { type Handler, handle } from "../handler.js";
import type { Semaphores } from "./semaphores.js";

const REQUEST_TIMEOUT_MS = 20_000;

/** This is short, so that if a worker dies while it runs the semaphore, another soon takes over. */
const WORKFLOW_TASK_TIMEOUT_MS = 5_000;

/** A single failure is normal: the semaphore may be ending, or continuing as new. */
const FAILURES_BEFORE_WARNING = 3;

const semaphoreId = (key: string): string => `${semaphoreWire.type}/${sha256(key)}`;

// Temporal's packages are imported lazily, since the in-process host does not need them.
const currentContext = async (): Promise<Context> => (await import("@temporalio/activity")).Context.current();

function unlessNotFound(error: unknown): undefined {
  if (error instanceof Error && error.name === "WorkflowNotFoundError") return undefined;
  throw error;
}

/** Every request to a semaphore is safe to repeat, so this tries until the activity is cancelled. */
async function request<T>(send: (context: Context) => Promise<T>): Promise<T> {
  const context = await currentContext();
  for (let failures = 1; ; failures++) {
    try {
      return await context.client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () => send(context));
    } catch (error) {
      if (failures === FAILURES_BEFORE_WARNING) context.log.warn(`Waiting for a semaphore: ${messageOf(error)}`);
      await sleep(Math.min(10 * 2 ** failures, 2_000), undefined, { signal: context.cancellationSignal });
    }
  }
}

/** A workflow for each key that is in use. Its id has no task queue, so a key means the same throughout a namespace. */
export const temporalSemaphores: Semaphores = {
  claim: (key, claim) =>
    request(async ({ client, info }) => {
      const { WithStartWorkflowOperation } = await import("@temporalio/client");
      const startWorkflowOperation = new WithStartWorkflowOperation(semaphoreWire.type, {
        workflowId: semaphoreId(key),
        workflowIdConflictPolicy: "USE_EXISTING",
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        taskQueue: info.taskQueue,
        args: [key],
      });
      const args: [Claim] = [{ ...claim, workflow: info.workflowExecution }];
      const grantedAt = await client.workflow.executeUpdateWithStart(semaphoreWire.claim, {
        args,
        startWorkflowOperation,
      });
      return (grantedAt as number | null) ?? undefined;
    }),
  release: (key, ticket) =>
    request(({ client }) =>
      client.workflow
        .getHandle(semaphoreId(key))
        .executeUpdate<void, [string]>(semaphoreWire.release, { args: [ticket] })
        .catch(unlessNotFound),
    ),
  claimsOn: (key) =>
    request(async ({ client }) => {
      const handle = client.workflow.getHandle(semaphoreId(key));
      return (await handle.query<Claim[]>(semaphoreWire.claims).catch(unlessNotFound)) ?? [];
    }),
};

async function isOpen(client: Client, { workflow }: Claim): Promise<boolean> {
  const described =
    workflow && (await client.workflow.getHandle(workflow.workflowId, workflow.runId).describe().catch(unlessNotFound));
  return described !== undefined && described.closeTime === undefined;
}

export const abandonedHandler: Handler = handle(findAbandoned, async (claims) => {
  const { client } = await currentContext();
  const open = await Promise.all(claims.map((claim) => isOpen(client, claim)));
  return claims.filter((_, index) => !open[index]).map(({ ticket }) => ticket);
});
