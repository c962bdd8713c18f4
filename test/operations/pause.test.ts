// @module-tag temporal
import { writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { continued } from "../checkpoints/fill.js";
import { gatesOf } from "../client/harness.js";
import { eventually } from "../server/processes.js";
import { until } from "../support/until.js";
import { linesIn, useOperations } from "./serve.js";

const { client, serve, file, plain, idsOf } = useOperations("pause");
let stop: () => Promise<void>;
beforeAll(async () => {
  stop = await serve();
});

const succeeded = (runId: string, step: string) =>
  until(
    () => client.status(runId),
    ({ steps }) => steps.some(({ id, status }) => id.endsWith(step) && status === "succeeded"),
  );

test("no step starts at any depth, while a call finishes and a gate is answered", async () => {
  const [mark, release] = [file(), file()];
  const { runId } = await client.start("deep", { mark, until: release });
  await until(() => linesIn(mark).length > 0);
  await gatesOf(client, runId);
  expect(await client.pause(runId)).toEqual({ outcome: "taken" });
  expect(await client.pause(runId)).toEqual({ outcome: "unchanged" });
  expect(await client.status(runId)).toMatchObject({ status: "approval_required", status_detail: "paused" });

  const shard = (await client.status(runId)).child_run_refs[0]!.id!;
  const child = (await client.status(shard)).child_run_refs[0]!.id!;
  await until(async () => (await client.status(child)).status_detail === "paused");
  await expect(client.pause(child)).rejects.toThrow("is paused only with it");
  writeFileSync(release, "");
  expect((await client.approve(runId, { approved: true })).outcome).toBe("taken");
  // A step that followed would have its record in the same workflow task.
  expect((await succeeded(child, "held")).steps).toHaveLength(1);
  const root = await succeeded(runId, "gate");
  expect(root).toMatchObject({ status: "running", status_detail: "paused" });
  expect(root.steps.filter(({ id }) => id.endsWith("after-gate"))).toEqual([]);
  await eventually(async () => {
    expect((await client.list({ status: "paused" })).runs).toMatchObject([{ run_id: runId, status_detail: "paused" }]);
  });

  await plain.workflow.getHandle(runId).signal("unpause");
  expect((await client.result(runId)).status).toBe("succeeded");
  expect(linesIn(mark).sort()).toEqual(["after-gate", "held", "held", "next", "next"]);
  expect(await client.pause(runId)).toEqual({ outcome: "ended" });
  await eventually(async () => expect(await idsOf({ status: "paused" })).toEqual([]));
});

test("it holds through a checkpoint and a new worker, and a cancellation still compensates", async () => {
  const marks = [file(), file()];
  const ids = await Promise.all(marks.map(async (mark) => (await client.start("saga", { mark })).runId));
  for (const id of ids) {
    await gatesOf(client, id);
    await plain.workflow.getHandle(id).signal("pause");
    await client.approve(id, { approved: true });
    await continued(plain, id);
  }
  await stop();
  const unserved = (await client.start("flaky", {})).runId;
  expect(await client.pause(unserved)).toEqual({ outcome: "queued" });
  await serve();
  for (const id of [...ids, unserved]) await until(async () => (await client.status(id)).status_detail === "paused");
  expect((await client.status(unserved)).steps).toEqual([]);
  expect(marks.map(linesIn)).toEqual([["book"], ["book"]]);

  await client.unpause(ids[0]!);
  await client.cancel(ids[1]!);
  expect(await Promise.all(ids.map(async (id) => (await client.result(id)).status))).toEqual([
    "succeeded",
    "cancelled",
  ]);
  expect(marks.map(linesIn)).toEqual([
    ["book", "ship", "clean"],
    ["book", "refund", "clean"],
  ]);
});
