// @module-tag temporal
import { randomUUID } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Connection } from "@temporalio/client";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { openStorage } from "../../dist/storage/index.js";
import { BundleStore } from "../../dist/worker/deploys/bundle-store.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { collectGarbage } from "../../dist/worker/gc/collect-garbage.js";
import { until } from "../support/until.js";
import { newKey, scratch } from "./scratch.js";
import { longPoll, serve } from "./serve.js";

const [dir, namespace, key] = [scratch(), `encrypted-${randomUUID()}`, newKey("k")];
const requireEncryption = () =>
  void vi.stubEnv("PERDURE_ENCRYPTION_KEYS", key).stubEnv("PERDURE_ENCRYPTION", "required");

let served: Awaited<ReturnType<typeof serve>>;
beforeAll(async () => {
  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  const service = connection.workflowService;
  await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
  await vi.waitFor(() => service.listWorkflowExecutions({ namespace }), longPoll).finally(() => connection.close());
  requireEncryption();
  served = await serve({ dir }, namespace);
});
beforeEach(requireEncryption);
afterAll(() => served?.stop());

test("a plain approval is refused and logged, and the run goes on to take an encrypted one", async () => {
  const runId = await served.park("parked", { text: "a", times: 100_000 });
  await served.plain.workflow.getHandle(runId).signal("approve", { approved: false });
  const refused = await until(
    () => served.client.status(runId),
    ({ logs }) => JSON.stringify(logs).includes("encryption_required"),
  );
  expect(refused.status).toBe("approval_required");
  expect((await served.approve(runId)).outputs.result).toBe(100_001);
});

test("a plain input fails its run, and stops no list of runs", async () => {
  const { taskQueue } = served.options;
  const start = { taskQueue, workflowId: "plain", args: [{ text: "b", times: 1 }] };
  await served.plain.workflow.start("measured", start);
  await served.plain.workflow.start("measured", { ...start, workflowId: "noted", memo: { by: "a plain client" } });
  expect((await served.client.result("plain")).error).toMatchObject({
    code: "input_invalid",
    message: expect.stringContaining("is not encrypted"),
  });
  await until(async () => JSON.stringify(await served.client.list()).includes('"noted"'));
});

test("retry and gc, which read whole histories, still work", async () => {
  const failed = await served.approve(await served.park("leaky", { text: "c", times: 100_000 }));
  const { runId } = await served.client.retry(failed.run_id);
  expect((await served.client.result(runId)).error.message).toContain("cannot take c");
  // A thread's semaphore ends with no result, which is a payload with no data.
  await served.client.threads.delete("chat");
  const query = "WorkflowType = 'perdure.semaphore' AND ExecutionStatus = 'Completed'";
  await until(async () => (await served.plain.workflow.count(query)).count > 0);
  const storage = openStorage({ home: "", storage: { dir } });
  const report = await collectGarbage({ storage, service: served.plain.workflowService, namespace, minAgeMs: 60_000 });
  expect(report.runs).toBeGreaterThan(0);
});

test("a bundle that was put there in the clear is not loaded", async () => {
  const deployment = new Deployment(served.plain.workflowService, namespace, served.options.taskQueue);
  const storage = openStorage({ home: "", storage: { dir } });
  const store = new BundleStore(storage, deployment);
  const key = readdirSync(dir, { recursive: true }).find((name) => name.includes("/code/"));
  writeFileSync(join(dir, key), await storage.get(key));
  await expect(store.getBundle((await store.versions())[0])).rejects.toMatchObject({ code: "encryption_required" });
});
