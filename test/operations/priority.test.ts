// @module-tag temporal
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createClient } from "perdure/client";
import { expect, test } from "vitest";
import { continued } from "../checkpoints/fill.js";
import { gatesOf } from "../client/harness.js";
import { until } from "../support/until.js";
import { linesIn, useOperations } from "./serve.js";

const { client, serve, file, plain, taskQueue, idsOf } = useOperations("priority");
const options = { priority: 2, fairnessKey: "acme" };
const priority = { priorityKey: 2, fairnessKey: "acme" };
const priorityOf = async (id: string) => (await plain.workflow.getHandle(id).describe()).priority;

test("a backlog is served by priority, and then by each fairness key in turn", async () => {
  const queue = { name: `${taskQueue}-backlog` };
  const own = createClient({ connection: plain.connection, taskQueue: queue.name });
  const start = (id: string, options: object) => own.start("flaky", {}, { id: `${queue.name} ${id}`, ...options });
  for (let n = 0; n < 12; n++) await start(`flood-${n}`, { fairnessKey: "flood" });
  await start("quiet", { fairnessKey: "quiet" });
  await start("urgent", { fairnessKey: "flood", priority: 1 });
  const request = { namespace: "default", taskQueue: queue, taskQueueType: 1 };
  const backlog = async () =>
    Number(
      (await plain.workflowService.describeTaskQueue({ ...request, reportStats: true })).stats?.approximateBacklogCount,
    );
  await until(backlog, (count) => count >= 14);

  const served: string[] = [];
  while (served.length < 4) {
    const task = await plain.withDeadline(Date.now() + 60_000, () =>
      plain.workflowService.pollWorkflowTaskQueue(request),
    );
    served.push(task.workflowExecution!.workflowId!.split(" ")[1]!);
  }
  for (const { run_id } of (await own.list()).runs) await plain.workflow.getHandle(run_id).terminate();
  expect(served[0]).toBe("urgent");
  expect(served).toContain("quiet");
});

test("children and activities have them, even if a plain client gave them only as run options", async () => {
  await serve();
  const [mark, release] = [file(), file()];
  const args = [{ mark, until: release }, options];
  const { workflowId } = await plain.workflow.start("deep", { taskQueue, workflowId: randomUUID(), args });
  await until(() => linesIn(mark).length > 0);
  const shard = (await client.status(workflowId)).child_run_refs[0]!.id!;
  const child = (await client.status(shard)).child_run_refs[0]!.id!;
  expect([await priorityOf(shard), await priorityOf(child)]).toMatchObject([priority, priority]);
  writeFileSync(release, "");
  await client.approve(workflowId, { approved: true, step: "both/asks/gate" });
  await client.result(workflowId);
  for (const id of [workflowId, child]) {
    const { events } = await plain.workflow.getHandle(id).fetchHistory();
    const scheduled = events!.find((event) => event.activityTaskScheduledEventAttributes);
    expect(scheduled?.activityTaskScheduledEventAttributes?.priority).toMatchObject(priority);
  }
});

test("a schedule's run has every option, and keeps them through a checkpoint and a retry", async () => {
  const all = { ...options, tags: { by: "cron" }, budget: { key: "k", usd: 1 }, onCap: { ask: ["ada"] } };
  const { id } = await client.schedules.create({ workflow: "tagged", id: randomUUID(), cron: "@yearly", ...all });
  const { runId } = (await client.schedules.trigger(id)) as { runId: string };
  await client.schedules.delete(id);
  await gatesOf(client, runId);
  await continued(plain, runId);
  expect(await priorityOf(runId)).toMatchObject(priority);
  await client.cancel(runId);
  await client.result(runId);

  const retry = (await client.retry(runId)).runId;
  expect(await priorityOf(retry)).toMatchObject(priority);
  const { events } = await plain.workflow.getHandle(retry).fetchHistory();
  const given = events![0]!.workflowExecutionStartedEventAttributes!.input!.payloads![1]!.data!;
  expect(JSON.parse(Buffer.from(given).toString())).toMatchObject(all);
  expect(
    await until(
      () => idsOf({ tags: all.tags }),
      (ids) => ids.length === 2,
    ),
  ).toEqual([runId, retry].sort());
});
