import { setTimeout as sleep } from "node:timers/promises";
import { status as grpcStatus } from "@grpc/grpc-js";
import { QueryNotRegisteredError } from "@temporalio/client";
import type { TaskFailure } from "../contracts/envelope.js";
import { RAN_AHEAD, UNKNOWN_QUERY } from "../internals/temporal-messages.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, notPerdureRun, versionOf } from "./describe-run.js";
import { grpcCause } from "./grpc-errors.js";
import { describeRaw, ownTaskFailure, type RawDescription, taskFailure } from "./task-failure.js";

/** Why an open run cannot go on. `unanswered` becomes its envelope's `status_detail`. */
export interface Stall {
  unanswered: "no_worker" | "task_failing";
  failure?: TaskFailure;
}

/** A query's answer, or why there is none. */
export type QueryResult<T> = { value: T; unanswered?: undefined } | Stall;

const TASK_QUEUE_TYPE_WORKFLOW = 1;
const PENDING_WORKFLOW_TASK_STATE_STARTED = 2;
const QUERY_TIMEOUT_MS = 60_000;
const BUSY_MS = 500;

/**
 * Queries a run, and tells a slow worker from an absent one within about three seconds. It does not wait for a run whose
 * task keeps failing.
 *
 * The server lists a dead poller for five minutes, so the list alone proves nothing. But a poller's last access time
 * changes when it takes a task. So when a query goes unanswered, this makes sure that a task is available to every
 * worker: either the run has one scheduled, or the query is sent again after a reset of the run's sticky queue. If
 * still no poller's time changes, there is no worker.
 */
export async function askWorker<T>(
  context: ClientContext,
  run: DescribedRun,
  query: { name: string; args?: unknown[]; timeoutMs?: number },
): Promise<QueryResult<T>> {
  const { temporal, namespace } = context;
  const deadline = Date.now() + (query.timeoutMs ?? QUERY_TIMEOUT_MS);
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, context.closed]);
  const execution = { workflowId: run.workflowId, runId: run.runId };
  const handle = temporal.workflow.getHandle(run.workflowId, run.runId);

  const sent: Promise<QueryResult<T>>[] = [];
  const ask = (): Promise<T> =>
    temporal
      .withAbortSignal(signal, () =>
        temporal.withDeadline(deadline, () => handle.query<T, unknown[]>(query.name, ...(query.args ?? []))),
      )
      .catch((error) => {
        if (error instanceof QueryNotRegisteredError && error.message.includes(RAN_AHEAD)) return ask();
        // The server holds only a few queries for a run that is busy, and refuses more.
        if (grpcCause(error)?.code !== grpcStatus.RESOURCE_EXHAUSTED) throw error;
        return sleep(BUSY_MS, undefined, { signal }).then(ask);
      });
  const send = (): void => {
    const reply = ask().then(
      (value) => ({ value }),
      (error) => unansweredOrThrow<T>(error, run),
    );
    // The query may reject while nothing awaits it: between two waits, or after this function has returned.
    reply.catch(() => {});
    sent.push(reply);
  };
  const wait = (ms: number): Promise<QueryResult<T> | undefined> =>
    Promise.race([...sent, sleep(ms, undefined, { signal })]);

  try {
    send();
    let reply = await wait(400);
    let before: string | undefined;
    let offered = false;
    while (reply === undefined) {
      const now = await pollerTimes(context, run);
      const described = await describeRaw(context, execution);
      const failure = await ownTaskFailure(context, described);
      if (failure !== undefined) return { unanswered: "task_failing", failure };
      const task = now === "" ? undefined : taskState(described);
      // A query waits while a worker has the run's task. If that worker is dead, the task times out in ten seconds.
      const quiet: boolean = now === before && task !== "started";
      if (quiet && (offered || now === "")) return (await wait(100)) ?? { unanswered: "no_worker" };
      if (quiet && task === "none") {
        // A read-only caller may not reset the sticky queue, so it waits for the server to give up on the worker.
        await temporal.workflowService.resetStickyTaskQueue({ namespace, execution }).catch(() => wait(5000));
        send();
      }
      before = now;
      offered = quiet;
      reply = await wait(quiet ? 1800 : 800);
    }
    return reply;
  } finally {
    done.abort();
  }
}

/** When each worker that could serve the run last polled, as text to compare. Empty if there is none. */
async function pollerTimes({ temporal, namespace }: ClientContext, run: DescribedRun): Promise<string> {
  const { pollers } = await temporal.workflowService.describeTaskQueue({
    namespace,
    taskQueue: { name: run.taskQueue },
    taskQueueType: TASK_QUEUE_TYPE_WORKFLOW,
  });
  const pinnedTo = versionOf(run);
  return pollers
    .filter(({ deploymentOptions }) => !pinnedTo || deploymentOptions?.buildId === pinnedTo)
    .map(({ identity, lastAccessTime: time }) => `${identity} ${time?.seconds}.${time?.nanos}`)
    .sort()
    .join();
}

function taskState(described: RawDescription | undefined): "none" | "scheduled" | "started" {
  const task = described?.pendingWorkflowTask;
  if (!task) return "none";
  return task.state === PENDING_WORKFLOW_TASK_STATE_STARTED ? "started" : "scheduled";
}

function unansweredOrThrow<T>(error: unknown, run: DescribedRun): QueryResult<T> {
  if (error instanceof QueryNotRegisteredError) {
    if (UNKNOWN_QUERY.test(error.message)) throw notPerdureRun(run);
    return { unanswered: "task_failing", failure: taskFailure(run.workflowId, error.message) };
  }
  const cause = grpcCause(error);
  if (cause?.code === grpcStatus.FAILED_PRECONDITION && /failed state/i.test(cause.details)) {
    return { unanswered: "task_failing", failure: taskFailure(run.workflowId, cause.details) };
  }
  if (cause?.code === grpcStatus.FAILED_PRECONDITION || cause?.code === grpcStatus.DEADLINE_EXCEEDED) {
    return { unanswered: "no_worker" };
  }
  throw error;
}
