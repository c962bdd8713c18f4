// @module-tag temporal
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { WorkflowHandle } from "@temporalio/client";
import { msToTs } from "@temporalio/common";
import proto from "@temporalio/proto";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { afterAll, expect, test } from "vitest";
import { askWorker } from "../../dist/client/ask-worker.js";
import { WorkerForLateQueries } from "../../dist/internals/temporal-late-queries.js";
import { RAN_AHEAD } from "../../dist/internals/temporal-messages.js";
import { temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";

const Completion = proto.coresdk.workflow_completion.WorkflowActivationCompletion;
const logger = new DefaultLogger("ERROR");
Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" } } } });
const { address, client } = temporalServer();
const {
  workflowService: service,
  options: { namespace },
} = client;
const connection = await NativeConnection.connect({ address });
afterAll(() => connection.close());
const workflowsPath = join(import.meta.dirname, "late-query-workflows.ts");
const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });

/** Returns the history of a run that a new worker meets through a query. A signal is sent as the query waits, or after it. */
async function historyAfterQuery(Base: any, signalled: "meanwhile" | "after") {
  const taskQueue = randomUUID();
  const execution = { workflowId: taskQueue };
  const run = await client.workflow.start("twoSignals", { taskQueue, ...execution });
  // One of the two slots polls the sticky queue, so tasks from the other are taken one at a time.
  const slots = { maxConcurrentWorkflowTaskExecutions: 2, maxConcurrentWorkflowTaskPolls: 2 };
  const options = { connection, taskQueue, workflowBundle, ...slots };
  await (await Worker.create(options)).runUntil(run.query("signals"));
  await service.resetStickyTaskQueue({ namespace, execution });

  let isFirst = true;
  const worker = await class extends Base {
    async handleActivation(workflow: unknown, task: any) {
      if (isFirst && task.activation.jobs.some((job: any) => job.signalWorkflow)) {
        isFirst = false;
        await run.signal("next");
      }
      return super.handleActivation(workflow, task);
    }
  }.create(options);
  const seen = run.query("signals");
  // Nothing shows that the server has passed a query on, but it has once a later one has run out of time.
  await client.withDeadline(Date.now() + 1_000, () => run.query("signals")).catch(() => {});
  if (signalled === "meanwhile") await run.signal("next");
  await worker.runUntil(async () => {
    await seen;
    if (signalled === "after") await run.signal("next");
    await run.result();
  });
  return { seen: await seen, ...(await verdictOn(run)) };
}

/**
 * Plays a worker that has done a run's first task, is handed a query, and is paused. The server gives that query to the
 * next worker, whatever has happened to the run meanwhile.
 */
async function queryAtPausedWorker() {
  const taskQueue = randomUUID();
  const run = await client.workflow.start("twoSignals", { taskQueue, workflowId: taskQueue });
  const poll = (queue: object) =>
    client.withDeadline(Date.now() + 60_000, () =>
      service.pollWorkflowTaskQueue({ namespace, taskQueue: queue, identity: "paused" }),
    );
  const sticky = { name: randomUUID(), kind: 2, normalName: taskQueue };
  const handed = poll(sticky);
  await service.respondWorkflowTaskCompleted({
    namespace,
    taskToken: (await poll({ name: taskQueue })).taskToken,
    stickyAttributes: { workerTaskQueue: sticky, scheduleToStartTimeout: msToTs("3s") },
  });
  await until(
    () => service.describeTaskQueue({ namespace, taskQueue: sticky, taskQueueType: 1 }),
    ({ pollers }) => pollers.length > 0,
  );
  const seen = run.query("signals");
  await handed;
  await service.resetStickyTaskQueue({ namespace, execution: { workflowId: taskQueue } });
  return { run, seen, takeTask: () => poll({ name: taskQueue }), options: { connection, taskQueue, workflowBundle } };
}

/** The paused worker takes the task of the first signal too. The second signal comes before the server gives that task up. */
async function historyAfterPause(Base: any, pollers = 0) {
  const { run, seen, takeTask, options } = await queryAtPausedWorker();
  await run.signal("next");
  const { taskToken } = await takeTask();
  let isOpen = true;
  const polling = Array.from({ length: pollers }, async () => {
    while (isOpen) await run.query("signals");
  });
  await (await Base.create(options)).runUntil(async () => {
    await seen;
    await run.signal("next");
    await service.respondWorkflowTaskFailed({ namespace, taskToken, identity: "paused" });
    await run.result();
    isOpen = false;
    await Promise.all(polling);
  });
  return { seen: await seen, ...(await verdictOn(run)) };
}

async function verdictOn(run: WorkflowHandle) {
  const history = await run.fetchHistory();
  const failures = history.events?.flatMap((event) => event.workflowTaskFailedEventAttributes ?? []);
  return {
    failedTasks: failures?.filter(({ identity }) => identity !== "paused").length,
    replays: await Worker.runReplayHistory({ workflowBundle }, history, run.workflowId).then(
      () => true,
      () => false,
    ),
  };
}

test("a query that comes late leaves a history that does not replay, unless the next task is tried again", async () => {
  // The server may hand out the task before the query, which is then not late.
  const late = (Base: unknown) =>
    until(
      () => historyAfterQuery(Base, "meanwhile"),
      ({ seen }) => seen === 1,
    );
  expect(await late(Worker)).toMatchObject({ failedTasks: 0, replays: false });
  expect(await late(WorkerForLateQueries)).toMatchObject({ failedTasks: 1, replays: true });
});

test("a query that finds nothing new costs no task", async () => {
  expect(await historyAfterQuery(WorkerForLateQueries, "after")).toEqual({ seen: 0, failedTasks: 0, replays: true });
});

test("so does a query that replays a task which a paused worker has started", async () => {
  expect(await Promise.all([historyAfterPause(Worker), historyAfterPause(WorkerForLateQueries)])).toEqual([
    { seen: 1, failedTasks: 0, replays: false },
    { seen: 1, failedTasks: 1, replays: true },
  ]);
});

test("clients that query without rest cost the run no further task", async () => {
  expect(await historyAfterPause(WorkerForLateQueries, 5)).toEqual({ seen: 1, failedTasks: 1, replays: true });
});

test("Perdure's client asks again if it is its query that is failed", async () => {
  const taskQueue = randomUUID();
  const run = await client.workflow.start("twoSignals", { taskQueue, workflowId: taskQueue });
  let toFail = 0;
  const worker = await class extends (Worker as any) {
    handleActivation(workflow: unknown, task: any) {
      const { runId, jobs } = task.activation;
      if (!jobs[0].queryWorkflow || toFail-- <= 0) return super.handleActivation(workflow, task);
      const completion = Completion.encodeDelimited({ runId, failed: { failure: { message: RAN_AHEAD } } }).finish();
      return Promise.resolve({ state: workflow, output: { close: false, completion } });
    }
  }.create({ connection, taskQueue, workflowBundle });
  const context: any = { temporal: client, namespace, closed: new AbortController().signal };
  const answer = await worker.runUntil(async () => {
    await run.query("signals");
    toFail = 1;
    return askWorker(context, (await run.describe()) as any, { name: "signals" });
  });
  expect([answer, toFail < 0]).toEqual([{ value: 0 }, true]);
});
