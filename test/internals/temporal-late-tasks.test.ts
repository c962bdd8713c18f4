// @module-tag temporal
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { afterAll, expect, test } from "vitest";
import { WorkerForLateTasks } from "../../dist/internals/temporal-late-tasks.js";
import { temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";

const logger = new DefaultLogger("ERROR");
Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" } } } });
const { address, client } = temporalServer();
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
  await client.workflowService.resetStickyTaskQueue({ namespace: "default", execution });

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
  const history = await run.fetchHistory();
  const failedTasks = history.events?.filter((event) => event.workflowTaskFailedEventAttributes).length;
  const replay = Worker.runReplayHistory({ workflowBundle }, history, run.workflowId);
  return {
    seen: await seen,
    failedTasks,
    replays: await replay.then(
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
  expect(await late(WorkerForLateTasks)).toMatchObject({ failedTasks: 1, replays: true });
});

test("a query that finds nothing new costs no task", async () => {
  expect(await historyAfterQuery(WorkerForLateTasks, "after")).toEqual({ seen: 0, failedTasks: 0, replays: true });
});
