// @module-tag temporal
import { join } from "node:path";
import { WithStartWorkflowOperation } from "@temporalio/client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { limiterId, limiterWire } from "../../dist/contracts/limiter.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { callLog } from "./call-log.js";
import type { Orders } from "./fixtures/limited.js";

const server = temporalServer();
const start = (orders: Orders) => server.start("calls", orders);
const run = async (orders: Orders) => outputOf(await server.run("calls", orders));

// With eight slots, two calls may wait on each worker, and the rest go back to the server.
const options = { maxConcurrentActivityTaskExecutions: 8 };
const serve = (where = server) =>
  startWorkerProcess(where, join(import.meta.dirname, "fixtures/limited.ts"), { options });
const workers: Awaited<ReturnType<typeof serve>>[] = [];
beforeAll(async () => void workers.push(...(await Promise.all([serve(), serve()]))), 180_000);
afterAll(() => Promise.all(workers.map((worker) => worker.kill())));

async function shardOf({ id }: { id: string }) {
  const find = async () => {
    const { events } = await server.client.workflow.getHandle(id).fetchHistory();
    return events?.find((event) => event.childWorkflowExecutionStartedEventAttributes);
  };
  const { workflowExecution } = (await until(find)).childWorkflowExecutionStartedEventAttributes ?? {};
  return server.client.workflow.getHandle(workflowExecution?.workflowId as string);
}

test("two workers keep to one concurrency, across runs and dispatches", async () => {
  const { log, starts, mostAtOnce } = callLog();
  await Promise.all(
    ["activity", "activity", "local", "batch"].map((dispatch) =>
      run({ tool: "narrow", log, count: 6, ms: 400, together: 3, step: { dispatch } }),
    ),
  );
  expect(mostAtOnce()).toBe(3);
  expect(starts().map(({ attempt }) => attempt)).toEqual(Array(24).fill(1));
  expect(new Set(starts().map(({ pid }) => pid)).size).toBe(2);
});

test("two workers keep to one rate", async () => {
  const { log, starts } = callLog();
  await run({ tool: "paced", log, count: 1, ms: 0 });
  const before = Date.now();
  await Promise.all([1, 2, 3, 4].map(() => run({ tool: "paced", log, count: 10, ms: 0 })));
  const times = starts()
    .slice(1)
    .map(({ at }) => at - before)
    .sort((a, b) => a - b);
  expect(times).toHaveLength(40);
  // A slow machine can only make a start later than its turn.
  expect(times.filter((ms, turn) => ms < turn * 125 - 5)).toEqual([]);
  expect(new Set(starts().map(({ pid }) => pid)).size).toBe(2);
});

test("a long queue leaves slots for other tools, adds nothing to history, and can be cancelled", async () => {
  const { log, starts } = callLog();
  const queued = await start({ tool: "single", log, count: 24, ms: 500_000 });
  const shard = await shardOf(queued);
  const retried = async (times: number) =>
    (await shard.describe()).raw.pendingActivities?.filter(({ attempt }) => Number(attempt) > times).length ?? 0;
  await until(async () => (await retried(1)) >= 19);
  const { historyLength } = await shard.describe();
  await until(async () => (await retried(3)) >= 19);
  expect((await shard.describe()).historyLength).toBe(historyLength);

  expect(await run({ tool: "free", log: callLog().log, count: 4, ms: 0 })).toHaveLength(4);
  expect(starts()).toHaveLength(1);
  await queued.cancel();
  expect((await queued.result()).status).toBe("cancelled");
  expect(await run({ tool: "single", log: callLog().log, count: 1, ms: 0 })).toHaveLength(1);
});

test("a tool on a task queue of its own keeps to its limit, which the run's workers decide", async () => {
  const { log, starts, mostAtOnce } = callLog();
  const taskQueue = `${server.taskQueue}-remote`;
  const remote = await serve({ ...server, taskQueue });
  workers.push(remote);
  await run({ tool: "remote", log, count: 4, ms: 600, together: 2, step: { taskQueue } });
  expect(mostAtOnce()).toBe(2);
  expect(starts().map(({ pid }) => pid)).toEqual(Array(4).fill(remote.pid));
  const limiter = await server.client.workflow.getHandle(limiterId(server.taskQueue, "remote")).describe();
  expect(limiter.taskQueue).toBe(server.taskQueue);
});

test("a killed worker's permit returns, and a call that had waited counts as lost like any other", async () => {
  const { log, starts } = callLog();
  // A local call is always requeued, so this one runs under the retry policy of a call that has waited.
  const waited = await start({ tool: "single", log, count: 1, ms: 500_000, step: { dispatch: "local" } });
  const { pid } = await until(() => starts()[0]);
  await workers.find((worker) => worker.pid === pid)?.kill();
  // Temporal's own retry would have had the same number, and would have passed by the `outcome_unknown` gate.
  expect(await until(() => starts()[1])).toMatchObject({ attempt: 2 });
  await waited.cancel();
  expect((await waited.result()).status).toBe("cancelled");
});

test("a busy limiter moves to a new version, and remembers what it has granted", async () => {
  const workflowId = limiterId(server.taskQueue, "busy");
  let serial = 0;
  const report = (holder: string, holds: number, wants: number) =>
    server.client.workflow.executeUpdateWithStart(limiterWire.report, {
      args: [{ holder, serial: serial++, limits: { concurrency: 1 }, holds, wants }],
      startWorkflowOperation: new WithStartWorkflowOperation(limiterWire.type, {
        workflowId,
        taskQueue: server.taskQueue,
        workflowIdConflictPolicy: "USE_EXISTING",
      }),
    });
  const limiter = server.client.workflow.getHandle(workflowId);
  const version = async () => {
    // This only renews the lease, so most of the time it is refused.
    await report("a", 1, 0).catch(() => {});
    return (await limiter.describe()).raw.workflowExecutionInfo?.versioningInfo?.deploymentVersion?.buildId;
  };
  expect(await report("a", 0, 1)).toEqual([0]);
  const before = await until(version);
  const deploying = startWorkerProcess(server, join(import.meta.dirname, "fixtures"), { options });
  await until(version, (now) => now && now !== before);
  expect(await report("b", 0, 1)).toEqual([]);
  workers.push(await deploying);
});

test("a limiter ends once it is idle", async () => {
  const limiter = server.client.workflow.getHandle(limiterId(server.taskQueue, "narrow"));
  await expect(limiter.result()).resolves.toBeUndefined();
});
