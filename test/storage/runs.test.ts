// @module-tag temporal
import { asyncLocalStorage } from "@temporalio/activity";
import { Client } from "@temporalio/client";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { sha256 } from "../../dist/storage/content.js";
import { dataConverterFor } from "../../dist/storage/index.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { longPoll, serve } from "./serve.js";

const backend = memoryStorage();
let isDown = (_call: string) => false;
const flaky = (method) => async (key, bytes?) => {
  if (isDown(`${method} ${key}`)) throw new Error("the disk is unplugged");
  return backend[method](key, bytes);
};

/** Refuses the calls that match, four times at least, and past the 2 s after which a caller that cannot wait gives up. */
function outageOf(matches: (call: string) => boolean) {
  const outage = { refused: 0, endsAt: Number.POSITIVE_INFINITY };
  isDown = (call) => {
    if (!matches(call) || (outage.refused > 3 && Date.now() > outage.endsAt)) return false;
    if (outage.refused++ === 0) outage.endsAt = Date.now() + 2_500;
    return true;
  };
  return outage;
}

let calls: string[] = [];
globalThis.onToolCall = (name) => calls.push(name);

let served: Awaited<ReturnType<typeof serve>>;
beforeAll(async () => {
  served = await serve({ ...backend, get: flaky("get"), put: flaky("put") });
});
afterEach(() => {
  isDown = () => false;
  calls = [];
});
afterAll(() => served?.stop());

const valueKey = (text: string) => `values/${sha256(JSON.stringify(text))}`;

test("a workflow task with 6 MB of payloads finishes", async () => {
  const envelope = await served.run("wide");
  expect(envelope.error).toEqual({});
  expect(envelope.outputs.result.b39).toBe(150_039);
  expect(calls).toHaveLength(40);
});

test("a plain Temporal client reads a run's result of 400 KB", async () => {
  const { runId } = await served.client.start("large", { text: "p", times: 400_000 });
  const envelope = await served.plain.workflow.getHandle(runId).result();
  expect(envelope.outputs.result).toHaveLength(400_000);
});

test.each([
  ["storing a tool's output", "a", (call) => call.startsWith("put values/")],
  ["storing an activity's result", "b", (call) => call.startsWith("put payloads/") && !!asyncLocalStorage.getStore()],
  ["fetching an activity's input", "c", (call) => call.startsWith("get payloads/") && isInvocation(call.slice(4))],
])("an outage while %s delays the run, and repeats no call", async (_, text, matches) => {
  const outage = outageOf(matches);
  const envelope = await served.run("measured", { text, times: 100_000 });
  expect(envelope.error).toEqual({});
  expect(envelope.outputs.result).toBe(100_001);
  expect(calls).toEqual(["repeat", "measure"]);
  expect(outage.refused).toBeGreaterThan(3);
});

const invocations = new Set<string>();
const isInvocation = (key: string) => invocations.has(key);
const put = backend.put;
backend.put = (key, bytes) => {
  if (/\{"v":\d,"op":/.test(Buffer.from(bytes).toString())) invocations.add(key);
  return put(key, bytes);
};

test.each([
  ["storage_missing", "m", (key) => backend.delete(key)],
  ["storage_damaged", "d", (key) => backend.put(key, Buffer.from('"another value"'))],
])("a value that is lost while its run is parked fails the step with %s", async (code, text, lose) => {
  const runId = await served.park("parked", { text, times: 100_000 });
  const key = valueKey(text.repeat(100_000));
  await lose(key);
  const { error } = await served.approve(runId);
  expect(error).toMatchObject({ code, message: expect.stringContaining(key) });
  expect(calls).toEqual(["repeat"]);
});

test("a run whose stored input is lost after it has begun says so, and goes on once it is restored", async () => {
  const storage = { ...backend };
  const first = await serve(storage);
  const runId = await first.park("parked", { text: "i".repeat(50_000), times: 1 });
  await first.stop();
  storage.get = async (key) => (key.startsWith("payloads/") ? undefined : backend.get(key));
  const second = await serve(storage, "default", first.options);
  const run = second.plain.workflow.getHandle(runId);
  await run.signal("approve", { approved: true });
  const history = async () => JSON.stringify(await run.fetchHistory());
  await expect.poll(history, longPoll).toMatch(/storage_missing — payloads\/\w{64} is not in storage/);
  storage.get = backend.get;
  expect((await second.client.result(runId)).status).toBe("succeeded");
  await second.stop();
});

test("an outage is not taken for a bad input or a bad signal", async () => {
  const fetches = (call: string) => call.startsWith("get payloads/");
  const atStart = outageOf(fetches);
  const runId = await served.park("parked", { text: "j".repeat(50_000), times: 1 });
  const atSignal = outageOf(fetches);
  const { connection } = served.plain;
  const storing = new Client({ connection, dataConverter: dataConverterFor(backend) });
  await storing.workflow.getHandle(runId).signal("approve", { approved: true, note: "n".repeat(50_000) });
  await expect.poll(() => atSignal.refused, longPoll).toBeGreaterThan(3);
  expect(await served.client.result(runId)).toMatchObject({ status: "succeeded", logs: [] });
  expect(atStart.refused).toBeGreaterThan(3);
});

test("a client is told of an outage, and starts no run", async () => {
  isDown = () => true;
  const starting = served.client.start("large", { text: "o".repeat(50_000), times: 1 }, { id: "never-started" });
  await expect(starting).rejects.toMatchObject({
    code: "storage_unreachable",
    message: expect.stringContaining("unplugged"),
  });
  await expect(served.client.status("never-started")).rejects.toMatchObject({ code: "unknown_run" });
});

test("a second run with the same cacheKey reuses a large output, and calls again once it is lost", async () => {
  const sizeOfRun = async () =>
    (await served.run("large", { text: "k", times: 100_000 }, { cacheKey: "k" })).outputs.result.length;
  expect([await sizeOfRun(), await sizeOfRun(), calls.length]).toEqual([100_000, 100_000, 1]);
  await backend.delete(valueKey("k".repeat(100_000)));
  expect([await sizeOfRun(), calls.length]).toEqual([100_000, 2]);
});
