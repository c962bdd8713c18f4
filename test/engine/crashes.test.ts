// @module-tag temporal
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";

const server = temporalServer();
const serve = () => startWorkerProcess(server, join(import.meta.dirname, "fixtures/crashes.ts"));
let worker: Awaited<ReturnType<typeof serve>>;

async function start(workflow: string, name = workflow) {
  const log = join(server.home, `${name}.log`);
  writeFileSync(log, "");
  const lines = () => readFileSync(log, "utf8").split("\n").filter(Boolean);
  return { ...(await server.start(workflow, log)), lines, calls: () => lines().map((line) => line.split("\t")[0]) };
}

type Run = Awaited<ReturnType<typeof start>>;
let survivor: Run, repeated: Run, givenUp: Run, batched: Run, saga: Run, cancelled: Run, heavy: Run;

// Noticing a lost worker takes ten seconds, so all the runs share two kills: one mid-call, and one while parked.
beforeAll(async () => {
  worker = await serve();
  [survivor, repeated, givenUp, batched, saga, cancelled, heavy] = await Promise.all([
    start("survivor"),
    start("payment", "repeated"),
    start("payment", "given-up"),
    start("batched"),
    start("saga"),
    start("deep-saga"),
    start("heavy"),
  ]);
  await Promise.all([heavy.gates("s/gate"), cancelled.gates("gate")]);
  await cancelled.cancel();
  const hanging = [
    [survivor, "item1"],
    [repeated, "charge"],
    [givenUp, "charge"],
    [batched, "item2"],
    [saga, "undo-b"],
    [cancelled, "undo-b"],
  ] as const;
  await until(() => hanging.every(([run, label]) => run.calls().includes(label)));
  await worker.kill();

  worker = await serve();
  await Promise.all([survivor.gates("ship/gate"), repeated.gates("charge"), givenUp.gates("charge")]);
  await Promise.all([batched.result(), saga.result(), cancelled.result()]);
  await worker.kill();

  await survivor.approve({ approved: true });
  worker = await serve();
}, 240_000);
afterAll(() => worker?.kill());

test("a run finishes after two kills, with its values intact, and only the call in flight ran again", async () => {
  expect(outputOf(await survivor.result())).toEqual([5, "bigint", 1]);
  expect(survivor.calls()).toEqual(["first", "item0", "item1", "item1", "item2", "guarded"]);
  expect(survivor.lines()[2]).toBe(survivor.lines()[3]);
});

test("a lost side effect is repeated only once a person approves, and with the same key", async () => {
  expect((await repeated.status()).metadata.pending).toMatchObject([
    { step: "charge", kind: "approval", reason: "outcome_unknown" },
  ]);
  expect(repeated.calls()).toEqual(["charge"]);
  await repeated.approve({ approved: true });
  expect(outputOf(await repeated.result())).toBe("paid");
  expect(repeated.lines()).toEqual([repeated.lines()[0], repeated.lines()[0]]);
});

test("rejecting the repeat of a lost side effect fails its step", async () => {
  await givenUp.approve({ approved: false });
  expect((await givenUp.result()).error).toMatchObject({ code: "outcome_unknown", data: { step: "charge" } });
  expect(givenUp.calls()).toEqual(["charge"]);
});

test("a batch in flight runs again as a whole", async () => {
  expect(outputOf(await batched.result())).toEqual([0, 1, 2]);
  expect(batched.calls().sort()).toEqual(["item0", "item0", "item1", "item1", "item2", "item2"]);
});

test("compensations go on in reverse after a kill, and only the one in flight is tried again", async () => {
  expect(await saga.result()).toMatchObject({
    status_detail: "tool_failed",
    metadata: { compensation: { undone: ["b", "a"] } },
  });
  expect(saga.calls()).toEqual(["a", "b", "c", "undo-b", "undo-b", "undo-a"]);
});

test("so they do on cancellation, through a map and a subworkflow", async () => {
  expect(await cancelled.result()).toMatchObject({
    status: "cancelled",
    metadata: { compensation: { undone: ["each[0]/g/s/b", "each[0]/g/a"] } },
  });
  expect(cancelled.calls()).toEqual(["a0", "b", "undo-b", "undo-b", "undo-a0"]);
});

test("a parked run that holds tens of megabytes resumes", async () => {
  await heavy.approve({ approved: true });
  expect(outputOf(await heavy.result())).toBe(20_000_000);
});
