// @module-tag temporal
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { LARGE_REPLIES } from "../../dist/client/connection.js";
import { writeEntry } from "../../dist/storage/cache-entry.js";
import { hashesIn, putContent, sha256 } from "../../dist/storage/content.js";
import { dataConverterFor, openStorage } from "../../dist/storage/index.js";
import { recordTenant } from "../../dist/storage/tenants.js";
import { putHead, threadFolder } from "../../dist/storage/thread-heads.js";
import { appendToTranscript } from "../../dist/storage/transcripts.js";
import { collectGarbage } from "../../dist/worker/gc/collect-garbage.js";
import { registerTenant } from "../../dist/worker/gc/namespaces.js";
import { continued, expire } from "../checkpoints/fill.js";
import { keysIn, newKey, scratch } from "./scratch.js";
import { longPoll, serve } from "./serve.js";

// Namespaces of their own, so that gc does not read the runs of every other test.
const [ours, neighbours] = [`gc-${randomUUID()}`, `gc-${randomUUID()}`];
let connection: Connection;
beforeAll(async () => {
  connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS, channelArgs: LARGE_REPLIES });
  const service = connection.workflowService;
  for (const namespace of [ours, neighbours]) {
    await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
    await vi.waitFor(() => service.listWorkflowExecutions({ namespace }), longPoll);
  }
});
afterAll(() => connection.close());

/** Storage with one object of garbage, used by one task queue. A negative age makes every object old enough. */
async function setUp() {
  const home = scratch();
  const storage = openStorage({ home });
  const service = connection.workflowService;
  const taskQueue = randomUUID();
  await registerTenant(storage, service, { namespace: ours, taskQueue });
  const store = async (area, text) => `${area}/${await putContent(storage, area, Buffer.from(`${text} ${taskQueue}`))}`;
  return {
    home,
    storage,
    store,
    taskQueue,
    garbage: await store("values", "garbage"),
    gc: (options = {}) => collectGarbage({ storage, service, namespace: ours, minAgeMs: -5_000, ...options }),
    keys: async () => (await keysIn(storage)).filter((key) => !key.startsWith("tenants/")),
    async start(input, { namespace = ours, queue = taskQueue, payloadCodecs = [] } = {}) {
      const client = new Client({ connection, namespace, dataConverter: dataConverterFor(storage, { payloadCodecs }) });
      const workflowId = randomUUID();
      await client.workflow.start("unserved", { taskQueue: queue, workflowId, args: [input] });
      await listed(client, `WorkflowId = "${workflowId}"`);
    },
  };
}

const listed = (client, query) => expect.poll(async () => (await client.workflow.count(query)).count, longPoll).toBe(1);

const reversing = {
  encode: async (payloads) =>
    payloads.map(({ data }) => ({ metadata: { encoding: Buffer.from("reversed") }, data: data.toReversed() })),
  decode: async (payloads) =>
    payloads.map((payload) =>
      String(Buffer.from(payload.metadata.encoding)) === "reversed"
        ? { metadata: { encoding: Buffer.from("json/plain") }, data: payload.data.toReversed() }
        : payload,
    ),
};

test("a thread that no run refers to is kept whole until it is deleted, and then leaves nothing", async () => {
  const { storage, gc, keys, garbage } = await setUp();
  const folder = threadFolder("chat");
  let state = null;
  for (let turn = 0; turn < 40; turn++)
    state = await appendToTranscript(storage, state, [{ role: "user", text: `${turn}` }]);
  await putHead(storage, folder, { epoch: 1, serial: 0 }, { conversation: { state }, turns: [] });
  const before = await keys();
  await gc();
  expect(await keys()).toEqual(before.filter((key) => key !== garbage));

  await putHead(storage, folder, { epoch: 2, serial: 0 }, { conversation: { state: null }, turns: [] });
  await gc();
  expect(await keys()).toEqual([]);
});

test("real runs, open, continued and closed, go on and read back after gc", async () => {
  const dir = scratch();
  const storage = openStorage({ home: "", storage: { dir } });
  const served = await serve({ dir }, ours);
  try {
    const closed = await served.client.start("large", { text: "c".repeat(50_000), times: 20 });
    await served.client.result(closed.runId);
    const open = await served.park("parked", { text: "o", times: 100_000 });
    await listed(served.plain, `WorkflowId = "${open}"`);
    // Only its checkpoint refers to this run's value.
    const old = await served.park("parked", { text: "a", times: 200_000 });
    await expire(served.plain, old, await continued(served.plain, old));
    await listed(served.plain, `WorkflowId = "${old}" AND ExecutionStatus = "Running"`);
    const garbage = await putContent(storage, "values", Buffer.from('"garbage"'));
    expect(await keysIn(storage, "tenants/")).toHaveLength(1);

    await collectGarbage({ storage, service: connection.workflowService, namespace: ours, minAgeMs: -5_000 });
    expect(await storage.get(`values/${garbage}`)).toBeUndefined();
    expect((await served.client.result(closed.runId)).outputs.result).toHaveLength(1_000_000);
    expect((await served.approve(open)).outputs.result).toBe(100_001);
    expect((await served.approve(old)).outputs.result).toBe(200_001);
  } finally {
    await served.stop();
  }
});

test("gc follows a chain from an encrypted, stored payload, and removes the chain that nothing holds", async () => {
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", newKey("k"));
  const { store, start, gc, keys } = await setUp();
  const file = await store("files", "a file");
  const turn = await store("transcripts", `second, after ${await store("transcripts", `first, with ${file}`)}`);
  await start({ turn, padding: "x".repeat(50_000) });
  const needed = await keys();
  await store("transcripts", `abandoned, after ${await store("transcripts", "abandoned")}`);

  expect((await gc({ dryRun: true })).removed.objects).toBe(3);
  expect(await keys()).toHaveLength(needed.length + 2);
  expect((await gc()).removed.objects).toBe(3);
  expect(await keys()).toEqual(needed.filter((key) => !key.startsWith("values/")));
});

test("gc keeps what a schedule or another namespace of the storage needs", async () => {
  const { storage, store, start, gc, keys, taskQueue } = await setUp();
  const [scheduled, shared] = [await store("values", "scheduled"), await store("values", "shared")];
  await registerTenant(storage, connection.workflowService, { namespace: neighbours, taskQueue });
  await start(shared, { namespace: neighbours });
  const client = new Client({ connection, namespace: ours });
  const action = { type: "startWorkflow", workflowType: "unserved", taskQueue, args: [scheduled] } as const;
  await client.schedule.create({ scheduleId: taskQueue, spec: {}, action });
  const schedules = async () => (await connection.workflowService.listSchedules({ namespace: ours })).schedules;
  await expect.poll(schedules, longPoll).toHaveLength(1);
  await gc();
  expect(await keys()).toEqual([scheduled, shared].sort());
});

test("gc removes nothing if the volume was away when it read the namespaces", async () => {
  const { storage, start, gc, keys, taskQueue, garbage: shared } = await setUp();
  await registerTenant(storage, connection.workflowService, { namespace: neighbours, taskQueue });
  await start(shared, { namespace: neighbours });
  let isMounted = false;
  const list = (prefix) => {
    isMounted ||= prefix === "";
    return isMounted ? storage.list(prefix) : [];
  };
  await expect(gc({ storage: { ...storage, list } })).rejects.toThrow(/^nothing was removed, .* began to use/);
  expect(await keys()).toEqual([shared]);
});

test("gc keeps what is young, bundles, and objects that are found by name", async () => {
  const { storage, store, gc, keys } = await setUp();
  await storage.put(`tmp/${randomUUID()}`, Buffer.from("half a write"));
  const kept = [await store("bundles", "code"), await store("values", "named"), `streams/${sha256("a run")}`];
  await storage.put(kept[2], Buffer.from(kept[1]));
  expect((await gc({ minAgeMs: 3_600_000 })).removed.objects).toBe(0);
  await gc();
  expect(await keys()).toEqual(kept.sort());
});

test("a cache entry keeps its value until the gc after the one that expires it", async () => {
  const { storage, gc, keys, garbage: value } = await setUp();
  await writeEntry(storage, "key", { hash: "h", output: { wire: { $perdure: "stored", sha256: value.slice(7) } } });
  expect((await gc()).removed.objects).toBe(0);
  await gc({ cacheAgeMs: -5_000 });
  expect(await keys()).toEqual([value]);
  await gc();
  expect(await keys()).toEqual([]);
});

test("a cache entry under a dropped key stops gc until it is expired", async () => {
  const { home, gc, keys } = await setUp();
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", newKey("dropped"));
  await writeEntry(openStorage({ home }), "key", { hash: "h", output: { wire: 1 } });
  await expect(gc()).rejects.toThrow(/^nothing was removed, .* the key "dropped"/);
  await gc({ cacheAgeMs: -5_000 });
  expect(await keys()).toEqual([]);
});

test("gc removes nothing while a run cannot be decoded, unless it is on another's task queue", async () => {
  const { store, start, gc, keys, garbage } = await setUp();
  await start("other code", { queue: "foreign", payloadCodecs: [reversing] });
  expect((await gc({ dryRun: true })).removed.objects).toBe(1);
  const hidden = await store("values", "hidden");
  await start(hidden, { payloadCodecs: [reversing] });
  await expect(gc()).rejects.toThrow(
    /^nothing was removed, because run ".+" cannot be read: no codec decodes "reversed"/,
  );
  expect(await keys()).toContain(garbage);
  await gc({ codecs: [reversing] });
  expect(await keys()).toEqual([hidden]);
});

test("gc removes nothing while an object in use is damaged", async () => {
  const { storage, store, start, gc, keys, garbage } = await setUp();
  const holder = await store("values", garbage);
  await start(holder);
  await storage.put(holder, Buffer.from("damaged"));
  await expect(gc()).rejects.toThrow(`${holder} is in use and does not match its hash`);
  expect(await keys()).toContain(garbage);
});

test("perdure gc refuses storage that another server uses, until told to forget it", async () => {
  const { home, storage, keys, garbage } = await setUp();
  await recordTenant(storage, { namespace: ours, namespaceId: "other-id", taskQueue: "perdure" });
  const TEMPORAL_ADDRESS = process.env.TEST_TEMPORAL_ADDRESS;
  const env = { ...process.env, TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE: ours, PERDURE_HOME: home };
  const main = join(import.meta.dirname, "../../dist/cli/main.js");
  const cli = (...flags) => promisify(execFile)(process.execPath, [main, "gc", ...flags], { env, cwd: home });

  const refusal = { code: 1, stderr: expect.stringContaining("--forget other-id") };
  await expect(cli("--min-age", "0s")).rejects.toMatchObject(refusal);
  expect(await keys()).toEqual([garbage]);
  expect((await cli("--min-age", "0s", "--forget", "other-id")).stdout).toContain("Removed 2 objects");
  expect(await keysIn(storage)).toEqual([expect.stringMatching(/^tenants/)]);
});

test("a hash is found beside other hex digits, and across the edge of a chunk", () => {
  const hash = sha256("x");
  const edge = [1, 32, 63, 64].map((back) => " ".repeat(2 ** 20 - back) + hash);
  for (const text of [`\\u000a${hash}ff`, `${"0".repeat(999)}${hash}`, ...edge]) {
    expect([...hashesIn(Buffer.from(text))]).toContain(hash);
  }
});
