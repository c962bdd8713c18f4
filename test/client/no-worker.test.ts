// @module-tag temporal
import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import { createClient } from "perdure/client";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../server/processes.js";
import { gatesOf, useQueue } from "./harness.js";

const queue = useQueue("no-worker");
const { client, startWorker, temporal } = queue;
const start = async (workflow: string, input: unknown = {}) => (await client.start(workflow, input)).runId;

test("a run on a queue that no worker has ever polled is stalled", async () => {
  const runId = await start("echo");
  expect(await client.status(runId)).toMatchObject({
    run_id: runId,
    status: "stalled",
    status_detail: "no_worker",
    provenance: { workflow_id: "echo" },
  });
});

test("with the worker killed, closed runs are read, open ones are stalled, and answers wait and count once", async () => {
  const worker = await startWorker();
  const [succeeded, failed, cancelled, terminated, gated, suspended] = await Promise.all([
    start("echo", { at: new Date(1) }),
    start("job", { fail: "no luck" }),
    start("release"),
    start("release"),
    start("two-gates"),
    start("order"),
  ]);
  await Promise.all([cancelled, terminated, gated, suspended].map((runId) => gatesOf(client, runId)));
  await client.cancel(cancelled, { reason: "enough" });
  await Promise.all([succeeded, failed, cancelled].map((runId) => client.result(runId)));
  await worker.kill();
  await temporal("workflow", "terminate", "--workflow-id", terminated, "--reason", "by hand");
  // The server's lists trail its runs, and with no worker they are all that the client has.
  const query = `TaskQueue = "${queue.taskQueue}" AND ExecutionStatus = "Running" AND PerdureStatus = "approval_required"`;
  await eventually(async () => {
    const listed = JSON.parse(await temporal("workflow", "list", "--query", query, "--output", "json"));
    expect(listed).toMatchObject([{ execution: { workflowId: gated } }]);
  });

  const [envelopes, page, ...deliveries] = await Promise.all([
    Promise.all([succeeded, failed, cancelled, terminated, gated].map((runId) => client.status(runId))),
    client.list({ status: "approval_required" }),
    client.approve(gated, { approved: true, who: "ada" }),
    client.resume(suspended, { event: "paid", key: "k1", payload: 1 }),
  ]);
  expect(envelopes).toMatchObject([
    { status: "succeeded", outputs: { result: { at: new Date(1) } } },
    { status: "failed", error: { code: "told_to_fail" } },
    { status: "cancelled", cancellation: { reason: "enough" } },
    { status: "interrupted", status_detail: "terminated", error: { message: "by hand" } },
    { status: "stalled", status_detail: "no_worker", metadata: { last_status: "approval_required" } },
  ]);
  expect(page.runs).toMatchObject([{ run_id: gated, status: "stalled", last_status: "approval_required" }]);
  expect(deliveries).toMatchObject([{ outcome: "queued" }, { outcome: "queued" }]);

  // Either answer would fit the second gate too, had it been delivered twice.
  await startWorker();
  expect(await gatesOf(client, gated)).toMatchObject([{ step: "second" }]);
  expect(await gatesOf(client, suspended)).toMatchObject([{ step: "balance" }]);
});

test("a worker that is slow over a workflow task is not taken for dead", async () => {
  const { address, taskQueue } = queue;
  const connection = await Connection.connect({ address });
  onTestFinished(() => connection.close());
  const slow = createClient({ connection, taskQueue: `${taskQueue}-slow`, home: queue.home });
  // By default the server would take the task back after ten seconds, which a busy machine could spend on this test.
  const runId = `${taskQueue}-slow`;
  await temporal(
    "workflow",
    "start",
    "--workflow-id",
    runId,
    "--task-queue",
    runId,
    "--type",
    "echo",
    "--task-timeout",
    "120s",
  );
  // As a worker would, this takes the run's first task. It then polls no more.
  const { workflowService } = connection;
  const request = { namespace: "default", identity: "slow", taskQueue: { name: `${taskQueue}-slow` } };
  await connection.withDeadline(Date.now() + 60_000, () => workflowService.pollWorkflowTaskQueue(request));
  const status = slow.status(runId).then(({ status }) => status);
  expect(await Promise.race([status, sleep(5000, "still waiting")])).toBe("still waiting");
  await temporal("workflow", "terminate", "--workflow-id", runId);
  expect(await status).toBe("interrupted");
});

test("a run that Temporal timed out is interrupted", async () => {
  const runId = `timed-out-${Date.now()}`;
  const where = ["--workflow-id", runId, "--task-queue", `${runId}-unserved`];
  await temporal("workflow", "start", ...where, "--type", "release", "--execution-timeout", "1s");
  expect(await client.result(runId)).toMatchObject({ status: "interrupted", status_detail: "timed_out" });
});
