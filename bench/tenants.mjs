// Many tenants on two worker processes: that a key's runs never overlap, that one tenant's queue does not slow another's
// run, and that a key which is no longer in use leaves nothing open.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { createClient } from "../dist/client/index.js";
import { figure, median, table, times } from "./report.mjs";

const [RUNS, KEYS, IDLE_KEYS] = [1_000, 100, 10_000];
const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));

async function until(holds) {
  while (!(await holds())) await sleep(250);
}

async function inTens(count, work) {
  const results = [];
  for (let from = 0; from < count; from += 10)
    results.push(...(await Promise.all(Array.from({ length: 10 }, (_, index) => work(from + index)))));
  return results;
}

async function succeed(client, runId) {
  const { status, error } = await client.result(runId);
  assert.equal(status, "succeeded", error.message);
}

async function neverOverlap({ client, log, workers, startWorker }) {
  writeFileSync(log, "");
  const lines = () => readFileSync(log, "utf8").split("\n").filter(Boolean);
  const killing = until(() => lines().length > RUNS / 2).then(async () => {
    workers.shift().kill("SIGKILL");
    await startWorker();
  });
  const runs = await inTens(RUNS, (index) => client.start("job", { tenant: `tenant-${index % KEYS}` }));
  await inTens(RUNS, (index) => succeed(client, runs[index].runId));
  await killing;
  const [latest, seen] = [new Map(), new Set()];
  for (const [tenant, run] of lines().map((line) => line.split(" "))) {
    assert.ok(latest.get(tenant) === run || !seen.has(run), `${run} overlapped with another run of ${tenant}`);
    latest.set(tenant, run);
    seen.add(run);
  }
  assert.equal(seen.size, RUNS);
  return "No two overlap within a key";
}

async function besideAQueue({ client, temporal, count }) {
  async function otherTenant() {
    const taken = [];
    for (let round = 0; round < 41; round++) {
      const began = performance.now();
      await succeed(client, (await client.start("job", { tenant: "other" })).runId);
      taken.push(performance.now() - began);
    }
    return median(taken);
  }
  await otherTenant();
  const idle = await otherTenant();
  const holder = await client.start("job", { tenant: "flood", parks: true });
  await until(async () => (await client.status(holder.runId)).metadata.parked);
  const runs = await inTens(RUNS, () => client.start("job", { tenant: "flood" }));
  await until(async () => (await client.status(runs.at(-1).runId)).logs.length > 0);
  await until(async () => (await count("PerdureStatus = 'queued'")) === RUNS);
  const beside = await otherTenant();
  await inTens(RUNS, (index) => temporal.workflow.getHandle(runs[index].runId).terminate());
  await client.cancel(holder.runId);
  return `Another tenant's run takes ${figure(beside)} ms, ${times(beside / idle)} its ${figure(idle)} ms on an idle system`;
}

async function idleKeys({ client, count }) {
  await succeed(client, (await client.start("keys", IDLE_KEYS)).runId);
  const semaphores = "WorkflowType = 'perdure.semaphore'";
  await until(async () => (await count(semaphores)) >= IDLE_KEYS);
  // The index is a moment behind.
  await sleep(5_000);
  assert.equal(await count("ExecutionStatus = 'Running'"), 0);
  return "No workflow stays open";
}

const cases = [
  ["1,000 runs of one tenant queued", besideAQueue],
  ["1,000 runs over 100 keys with a limit of 1, through a kill", neverOverlap],
  ["10,000 calls, each with a key of its own", idleKeys],
];

export async function manyTenants({ home, address }) {
  const log = join(home, "work.log");
  writeFileSync(log, "");
  const workers = [];
  async function startWorker() {
    const options = { paths: [pathOf("./tenant-workflows.mjs")], connection: { address }, home };
    const env = { ...process.env, BENCH_LOG: log, PERDURE_LOG_LEVEL: "error" };
    workers.push(fork(pathOf("../test/support/serve.mjs"), [JSON.stringify(options)], { env }));
    await once(workers.at(-1), "message");
  }
  const connection = await Connection.connect({ address });
  const [client, temporal] = [createClient({ connection, home }), new Client({ connection })];
  const count = async (query) => (await temporal.workflow.count(query)).count;
  try {
    await startWorker();
    await startWorker();
    const row = table("Case", "Seconds", "Found");
    for (const [name, run] of cases) {
      const began = performance.now();
      const found = await run({ client, temporal, count, log, workers, startWorker });
      row(name, figure((performance.now() - began) / 1_000), found);
    }
  } finally {
    for (const worker of workers) worker.kill("SIGKILL");
    await connection.close();
  }
}
