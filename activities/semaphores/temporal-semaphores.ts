import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "@temporalio/activity";
import type { Client } from "@temporalio/client";
import { messageOf } from "../../contracts/errors.js";
import {
  type Claim,
  findAbandoned,
  type QueuedClaim,
  type SemaphoreEntry,
  semaphoreWire,
  type Verdict,
} from "../../contracts/semaphore.js";
import { sha256 } from "../../storage/content.js";
import { Batcher } from "../batcher.js";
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
async function persistently<T>(send: (context: Context) => Promise<T>): Promise<T> {
  const context = await currentContext();
  for (let failures = 1; ; failures++) {
    try {
      return await send(context);
    } catch (error) {
      if (failures === FAILURES_BEFORE_WARNING) context.log.warn(`Waiting for a semaphore: ${messageOf(error)}`);
      await sleep(Math.min(10 * 2 ** failures, 2_000), undefined, { signal: context.cancellationSignal });
    }
  }
}

/** The client belongs to one activity, but a batch serves many, so it must not abort with that activity. */
const limited = <T>(client: Client, send: () => Promise<T>): Promise<T> =>
  client.withAbortSignal(AbortSignal.timeout(REQUEST_TIMEOUT_MS), send);

async function post({ client, info }: Context, key: string, entries: SemaphoreEntry[]): Promise<(Verdict | null)[]> {
  const { WithStartWorkflowOperation } = await import("@temporalio/client");
  const startWorkflowOperation = new WithStartWorkflowOperation(semaphoreWire.type, {
    workflowId: semaphoreId(key),
    workflowIdConflictPolicy: "USE_EXISTING",
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    taskQueue: info.taskQueue,
    args: [key],
  });
  const sent = limited(client, () =>
    client.workflow.executeUpdateWithStart(semaphoreWire.post, { args: [entries], startWorkflowOperation }),
  );
  return sent as Promise<(Verdict | null)[]>;
}

/** A workflow for each key that is in use. Its id has no task queue, so a key means the same throughout a namespace. */
export function temporalSemaphores(): Semaphores {
  const batchers = new Map<string, Batcher<SemaphoreEntry, Verdict | null>>();
  return {
    post: (key, entry) =>
      persistently(async (context) => {
        const batcher =
          batchers.get(key) ??
          new Batcher(
            (entries: SemaphoreEntry[]) => post(context, key, entries),
            () => batchers.delete(key),
          );
        batchers.set(key, batcher);
        return (await batcher.add(entry)) ?? undefined;
      }),
    claimsOn: (key) =>
      persistently(async ({ client }) => {
        const handle = client.workflow.getHandle(semaphoreId(key));
        return (
          (await limited(client, () => handle.query<QueuedClaim[]>(semaphoreWire.claims)).catch(unlessNotFound)) ?? []
        );
      }),
  };
}

/** A root keeps its permit when it continues as new, but a new workflow under its id has no claim to it. */
async function isOpen(client: Client, { workflow }: Pick<Claim, "workflow">): Promise<boolean> {
  const latest = await client.workflow.getHandle(workflow.workflowId).describe().catch(unlessNotFound);
  if (latest === undefined || !["RUNNING", "CONTINUED_AS_NEW"].includes(latest.status.name)) return false;
  return (latest.raw.workflowExecutionInfo?.firstRunId || workflow.firstRunId) === workflow.firstRunId;
}

export const abandonedHandler: Handler = handle(findAbandoned, async (claims) => {
  const { client } = await currentContext();
  // A shard may hold many permits, and is asked about once.
  const nameOf = ({ workflow }: Pick<Claim, "workflow">): string => JSON.stringify(workflow);
  const holders = [...new Map(claims.map((claim) => [nameOf(claim), claim]))];
  const closed = await Promise.all(holders.map(async ([name, claim]) => !(await isOpen(client, claim)) && name));
  return claims.filter((claim) => closed.includes(nameOf(claim))).map(({ ticket }) => ticket);
});
