// @module-tag temporal
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { defaultPayloadConverter, type Payload } from "@temporalio/common";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { newLedger } from "../../dist/contracts/agents/ledger.js";
import { sha256 } from "../../dist/storage/content.js";
import { dataConverterFor, openStorage } from "../../dist/storage/index.js";
import { payloadToBytes } from "../../dist/storage/payload-bytes.js";
import { newKey } from "../storage/scratch.js";
import { outputOf, temporalRun, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";

const [key, laterKey] = [newKey("first"), newKey("later")];
const json = (value: unknown) => defaultPayloadConverter.toPayload(value);
const raw = (encoding: string, data: string, more = {}): Payload => ({
  metadata: { encoding: Buffer.from(encoding), ...more },
  data: Buffer.from(data),
});
const reference = (fields: object) =>
  raw("json/protobuf", JSON.stringify(fields), {
    messageType: Buffer.from("temporal.api.sdk.v1.ExternalStorageReference"),
  });
const stored = (hash: string) => reference({ driverName: "perdure", claimData: { sha256: hash } });

function withKeys<T>(keys: string, make: () => T): T {
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", keys);
  const made = make();
  vi.unstubAllEnvs();
  return made;
}

async function encrypted(keys: string, value: unknown): Promise<Payload> {
  const { payloadCodecs } = withKeys(keys, () => dataConverterFor(openStorage({ home: server.home })));
  return (await payloadCodecs[0].encode([json(value)]))[0];
}

const server = withKeys(`${key},${laterKey}`, temporalServer);
const { client, taskQueue } = server;
const { namespace } = client.options;
const service = client.workflowService;
const serve = (keys: string) =>
  startWorkerProcess(server, join(import.meta.dirname, "workflows.ts"), { env: { PERDURE_ENCRYPTION_KEYS: keys } });

let worker: Awaited<ReturnType<typeof serve>>;
beforeAll(async () => {
  worker = await serve(key);
  return () => worker.kill();
});

const signal = (workflowId: string, signalName: string, payload: Payload) =>
  service.signalWorkflowExecution({
    namespace,
    workflowExecution: { workflowId },
    signalName,
    input: { payloads: [payload] },
  });

async function startWith(type: string, fields: object) {
  const workflowId = randomUUID();
  const names = { workflowId, workflowType: { name: type }, taskQueue: { name: taskQueue } };
  await service.startWorkflowExecution({ namespace, requestId: randomUUID(), ...names, ...fields });
  return temporalRun(client.workflow.getHandle(workflowId));
}

const taskFailures = async (workflowId: string) =>
  (await client.workflow.getHandle(workflowId).fetchHistory()).events?.filter(
    (event) => event.workflowTaskFailedEventAttributes,
  );

const refusals = ({ logs }: { logs: { message: string }[] }) =>
  logs.map(({ message }) => message).filter((message) => message.startsWith("refused"));

const undecodable: [string, Payload, string][] = [
  ["protobuf", raw("json/protobuf", "{}", { messageType: Buffer.from("acme.Paid") }), '"json/protobuf"'],
  ["broken JSON", raw("json/plain", '{"password": hunter2'), "not valid JSON"],
  ["an unknown encoding", raw("binary/zlib", "x"), '"binary/zlib"'],
  ["no encoding", { data: Buffer.from("{}") }, "no encoding"],
  ["a wrong key", await encrypted(newKey("first"), { approved: true }), "encryption_key_wrong"],
  ["damaged ciphertext", raw("binary/perdure-encrypted", "x"), "storage_damaged"],
  ["a dangling reference", stored("0".repeat(64)), "storage_missing"],
  ["a reference to another store", reference({ driverName: "s3" }), "'s3'"],
];

const SIGNALS = ["approve", "resume", "perdure.message", "perdure.cancelReason", "perdure.ledger.open", "other"];

describe.concurrent.each(undecodable)("with %s", (_, payload, cause) => {
  test("a signal of any name is refused and logged, by a root and by a child, and the run goes on", async () => {
    const run = await server.start("nested");
    const child = (await run.gates("inner/gate")).metadata.pending?.[0]?.run_id as string;
    await Promise.all(SIGNALS.flatMap((name) => [signal(run.id, name, payload), signal(child, name, payload)]));
    await run.approve({ approved: true });
    const envelope = await run.result();
    expect(envelope.status).toBe("succeeded");
    expect(refusals(envelope)).toEqual(Array(2 * SIGNALS.length).fill(expect.stringContaining(cause)));
    expect(JSON.stringify(envelope) + worker.output()).not.toContain("hunter2");
    expect([await taskFailures(run.id), await taskFailures(child)]).toEqual([[], []]);
  });

  test("an update and a query are refused, and the run can still be cancelled", async () => {
    const run = await server.start("parked");
    await run.gates("gate");
    const [execution, args] = [{ workflowId: run.id }, { payloads: [payload] }];
    const { outcome } = await service.updateWorkflowExecution({
      namespace,
      workflowExecution: execution,
      waitPolicy: { lifecycleStage: 3 },
      request: { meta: { updateId: "bad" }, input: { name: "perdure.answer", args } },
    });
    expect(outcome?.failure?.applicationFailureInfo?.type).toBe("input_invalid");
    const query = { queryType: "result", queryArgs: args };
    await expect(service.queryWorkflow({ namespace, execution, query })).rejects.toMatchObject({ code: 3 });
    for (const what of ['update "perdure.answer"', 'query "result"'])
      await until(() => worker.output().match(new RegExp(`refused the ${what}: .*${cause}.*${run.id}`)));
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
    expect(await taskFailures(run.id)).toEqual([]);
  });

  test("an input fails its run, and a memo is left out", async () => {
    const { error } = await (await startWith("echo", { input: { payloads: [payload] } })).result();
    expect(error).toMatchObject({ code: "input_invalid", message: expect.stringContaining(cause) });
    expect(error.message).toContain("refused the run's input");
    const noted = await startWith("echo", { input: { payloads: [json(1)] }, memo: { fields: { note: payload } } });
    expect(outputOf(await noted.result())).toBe(1);
  });
});

describe.concurrent("well-formed nonsense", () => {
  test("in Perdure's own signals, or under a name that Temporal reserves, is refused", async () => {
    const run = await server.start("nested", null, { maxTotalCostUsd: 1 });
    const child = (await run.gates("inner/gate")).metadata.pending?.[0]?.run_id as string;
    const types = "progress failing result slots opened closed refused lost forwarded answer launched graph".split(" ");
    const sent = [
      ...types.map((type) => ["perdure.message", [{ type, from: child, gate: 1, progress: { spend: 1 } }]] as const),
      ["perdure.ledger.open", { state: "none" }],
      ["__temporal_anything", 1],
    ] as const;
    await Promise.all(sent.flatMap(([name, value]) => [run.id, child].map((id) => signal(id, name, json(value)))));
    await run.approve({ approved: true });
    const envelope = await run.result();
    expect(envelope.status).toBe("succeeded");
    expect(refusals(envelope)).toHaveLength(2 * sent.length);
  });

  test("nested deeper than a stack is refused as an event, and fails a run as its input", async () => {
    const deep = `${"[".repeat(50_000)}${"]".repeat(50_000)}`;
    const run = await server.start("waiting");
    await signal(run.id, "resume", raw("json/plain", `{"event":"paid","payload":${deep}}`));
    await run.resume({ event: "paid", payload: 1 });
    expect(refusals(await run.result())).toHaveLength(1);
    const failed = await (await startWith("echo", { input: { payloads: [raw("json/plain", deep)] } })).result();
    expect(failed.error.message).toContain("deeper than");
  });

  const reserve = { type: "reserve", id: "a", most: 60, least: 60, forMs: 60_000 };
  const report = { holder: "a", serial: 1, limits: { concurrency: 2 }, holds: 0, wants: 3 };
  test.each([
    {
      type: "perdure.ledger",
      args: (holder: string) => [[holder], newLedger(100)],
      update: "perdure.ledger.post",
      nonsense: [null, [null], [{ type: "settle", id: "b", cost: -100 }], [{ ...reserve, most: "all" }]],
      sound: [reserve, { ...reserve, id: "c" }],
      answer: [{ type: "granted", amount: 60 }, { type: "wait" }],
    },
    {
      type: "perdure.limiter",
      args: () => [],
      update: "perdure.report",
      nonsense: [null, { ...report, holder: "b", holds: "many" }, { ...report, limits: {}, wants: 1e9 }],
      sound: report,
      answer: [0, 0],
    },
  ])("and undecodable signals leave a $type's sums as they were", async ({ type, args, update, ...given }) => {
    const holder = await server.start("parked");
    const handle = await client.workflow.start(type, { taskQueue, workflowId: randomUUID(), args: args(holder.id) });
    for (const payload of [json(7), ...undecodable.map(([, each]) => each)])
      await signal(handle.workflowId, "perdure.ledger.hold", payload);
    for (const each of given.nonsense) {
      const cause = { message: expect.stringContaining("for Perdure's own use") };
      await expect(handle.executeUpdate(update, { args: [each] })).rejects.toMatchObject({ cause });
    }
    expect(await handle.executeUpdate(update, { args: [given.sound] })).toEqual(given.answer);
    await Promise.all([handle.terminate(), holder.cancel()]);
  });
});

test("a signal waits for a worker that has its key, and one that was refused stays refused once it could be read", async () => {
  const early = payloadToBytes(json({ approved: true, note: "refused" }));
  const [dangling, locked] = [await server.start("parked"), await server.start("parked")];
  await Promise.all([dangling.gates("gate"), locked.gates("gate")]);
  await signal(dangling.id, "approve", stored(sha256(early)));
  await dangling.until((envelope) => refusals(envelope).length);
  await signal(locked.id, "approve", await encrypted(laterKey, { approved: true, note: "waited" }));
  await until(async () => (await taskFailures(locked.id))?.length);

  await worker.kill();
  await withKeys(key, () => openStorage({ home: server.home })).put(`payloads/${sha256(early)}`, early);
  worker = await serve(`${key},${laterKey}`);
  await dangling.approve({ approved: true, note: "taken" });
  expect(outputOf(await dangling.result())).toBe("taken");
  expect(outputOf(await locked.result())).toBe("waited");
});
