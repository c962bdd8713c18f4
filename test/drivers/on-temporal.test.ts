// @module-tag temporal
import { randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ApplicationFailure, Context } from "@temporalio/activity";
import { NativeConnection, Worker } from "@temporalio/worker";
import { createClient } from "perdure/client";
import { temporalDriver } from "perdure/drivers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { installRuntime } from "../../dist/worker/runtime.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { call, tool } from "./call.js";

const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-test-")));
afterAll(() => rmSync(folder, { recursive: true }));
process.env.FILES_FOLDER = folder;

const host = temporalServer();
const seen: string[] = [];
const activities = {
  add: async (a: number, b: number) => (a < 0 ? "negative" : a + b),
  async flaky() {
    const { activityId, attempt } = Context.current().info;
    seen.push(`flaky ${activityId} ${attempt}`);
    throw new Error("not today");
  },
  declined: () => Promise.reject(ApplicationFailure.nonRetryable("no funds", "CardDeclined")),
  async hold() {
    const context = Context.current();
    seen.push("holding");
    const beating = setInterval(() => context.heartbeat(), 50);
    await context.cancelled.finally(() => {
      clearInterval(beating);
      seen.push("let go");
    });
  },
};

const serve = () =>
  startWorkerProcess(host, join(import.meta.dirname, "workflows.ts"), { cwd: join(import.meta.dirname, "../..") });
let worker: Awaited<ReturnType<typeof serve>>;
afterAll(() => worker?.kill());

beforeAll(async () => {
  installRuntime();
  const connection = await NativeConnection.connect({ address: host.address });
  const workflowsPath = join(import.meta.dirname, "plain-workflows.ts");
  const options = { connection, taskQueue: "drivers-plain", maxHeartbeatThrottleInterval: 100 };
  const [plain, ours] = await Promise.all([Worker.create({ ...options, workflowsPath, activities }), serve()]);
  worker = ours;
  const running = plain.run();
  return async () => {
    plain.shutdown();
    await running;
    await connection.close();
  };
});

test("a one-file workflow calls the real filesystem server, and then a program", async () => {
  writeFileSync(join(folder, "note.txt"), "read over mcp");
  expect(outputOf(await host.run("loud", { path: join(folder, "note.txt") }))).toBe("READ OVER MCP");
  const { error } = await host.run("loud", { path: join(folder, "none.txt") });
  expect(error).toMatchObject({ code: "tool_failed", message: expect.stringContaining("ENOENT") });
});

test("a plain workflow calls a Perdure run, which calls a plain activity", async () => {
  const options = { taskQueue: "drivers-plain", workflowId: randomUUID(), args: [host.taskQueue, { a: 5 }] };
  expect(await host.client.workflow.execute("outer", options)).toBe(15);
});

test("the tool's schemas hold, and an input that a plain worker could not read is refused", async () => {
  const runs = [host.run("add", { a: "1" }), host.run("add", { a: -1 }), host.run("flaky", "x".repeat(40_000))];
  const codes = (await Promise.all(runs)).map(({ error }) => error.code);
  expect(codes).toEqual(["input_invalid", "output_invalid", "limit_exceeded"]);
});

test("retries are in one layer, under one activity id, and a non-retryable failure is final", async () => {
  const [flaky, declined] = await Promise.all([host.run("flaky"), host.run("declined")]);
  expect(flaky.error.message).toContain("not today");
  const calls = seen.filter((line) => line.startsWith("flaky"));
  expect(calls).toEqual(Array(3).fill(calls[0]));
  expect(calls[0]).toMatch(/^flaky \w{32} 1$/);
  expect([declined.error.code, declined.steps[0]?.attempts]).toEqual(["CardDeclined", 1]);
});

test("a task queue that nobody serves fails the step, and is named", async () => {
  expect((await host.run("unserved")).error.message).toMatch(/timeout.*"drivers-nobody"/);
});

const childOf = async (run: { id: string; handle: any }) => {
  await until(async () => (await run.handle.describe()).raw.pendingChildren[0]?.runId);
  return host.client.workflow.getHandle(`${run.id}/call`);
};

test("cancelling a run cancels its plain activity, or its plain workflow", async () => {
  const runs = await Promise.all([host.start("hold"), host.start("park", "x")]);
  const [child] = await Promise.all([childOf(runs[1]), until(() => seen.includes("holding"))]);
  for (const run of runs) await run.cancel();
  for (const run of runs) expect((await run.result()).status).toBe("cancelled");
  expect(seen).toContain("let go");
  expect((await child.describe()).status.name).toBe("CANCELLED");
});

test("a plain workflow is started once, though the worker is killed under it", async () => {
  const run = await host.start("park", "once");
  const child = await childOf(run);
  const { runId } = await child.describe();
  await worker.kill();
  worker = await serve();
  await child.signal("release");
  expect(outputOf(await run.result())).toBe("released once");
  expect((await child.describe()).runId).toBe(runId);
});

test("a retry reuses a plain call that succeeded, and takes a plain child for no part of the run", async () => {
  const client = createClient({ address: host.address, taskQueue: host.taskQueue, home: host.home });
  onTestFinished(client.close);
  const run = await host.start("two-calls", "first");
  await (await childOf(run)).signal("release");
  await run.result();
  const { steps } = await client.result((await client.retry(run.id, { from: "charge" })).runId);
  expect(steps).toMatchObject([{ reused: true, output: "released first" }, { status: "failed" }]);
  await expect(client.retry(run.id, { from: "none" })).rejects.toThrow("Its steps: call, charge");
});

test("in this process, the driver says that it needs Temporal", async () => {
  const driver = temporalDriver({ id: "billing", taskQueue: "q", calls: [{ tool, activity: "add" }] });
  expect((await call(driver)).message).toMatch(/no_route.*calls Temporal/);
});
