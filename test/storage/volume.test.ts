// @module-tag temporal
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../dist/storage/content.js";
import { openStorage } from "../../dist/storage/index.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { keysIn, scratch } from "./scratch.js";

const address = process.env.TEST_TEMPORAL_ADDRESS;
const paths = [join(import.meta.dirname, "fixtures", "workflows.ts")];
const isAway = { code: "storage_unreachable", message: expect.stringContaining("Mount its volume again") };

/** Takes the folder's contents away, and returns what brings them back and gives all that was written meanwhile. */
function unmount(dir: string, leavesMountPoint = true) {
  renameSync(dir, `${dir}.away`);
  if (leavesMountPoint) mkdirSync(dir);
  return () => {
    const written = existsSync(dir) ? readdirSync(dir, { recursive: true }) : "no folder";
    rmSync(dir, { recursive: true, force: true });
    renameSync(`${dir}.away`, dir);
    return written;
  };
}

function site(dir = join(scratch(), "volume"), home = scratch()) {
  const settings = { connection: { address }, taskQueue: `volume-${randomUUID()}`, home };
  return {
    dir,
    settings,
    startAndStop: async (changes = {}) =>
      (await createWorker({ ...settings, paths, config: { storage: { dir } }, ...changes })).runUntil(async () => {
        const client = createClient({ ...settings, ...changes, storage: { dir } });
        const { runId } = await client.start("measured", { text: "s", times: 100_000 });
        return (await client.result(runId).finally(client.close)).outputs.result;
      }),
  };
}

test.concurrent.for([
  ["an empty mount point", true, []],
  ["no folder", false, "no folder"],
] as const)("runs wait while the volume leaves %s, and nothing is written there", async ([, isLeft, left], context) => {
  const { dir, settings } = site();
  const worker = await startWorkerProcess({ ...settings, address }, paths, { env: { PERDURE_STORAGE: dir } });
  const client = createClient({ ...settings, storage: { dir } });
  context.onTestFinished(async () => void (await Promise.all([worker.kill(), client.close()])));
  const park = async (text) => {
    const { runId } = await client.start("parked", { text, times: 100_000 });
    await until(async () => (await client.status(runId)).metadata.pending?.length);
    return runId;
  };
  const approve = (runId) => client.approve(runId, { step: "gate", approved: true });
  const [reader, loser] = await Promise.all([park("r"), park("l")]);

  const remount = unmount(dir, isLeft);
  await approve(reader);
  const writer = (await client.start("measured", { text: "w", times: 100_000 })).runId;
  await expect(client.start("measured", { text: "c".repeat(50_000), times: 1 })).rejects.toMatchObject(isAway);
  const waits = (runId) => worker.output().match(new RegExp(`Waiting for storage.*${runId}`));
  await until(() => waits(reader) && waits(writer));
  expect(remount()).toEqual(left);
  for (const runId of [reader, writer]) expect((await client.result(runId)).outputs.result).toBe(100_001);

  rmSync(join(dir, "values", sha256(JSON.stringify("l".repeat(100_000)))));
  await approve(loser);
  expect((await client.result(loser)).error.code).toBe("storage_missing");
});

test("a worker or a client that starts during the outage is refused, on any machine, with the way to begin anew", async () => {
  const { dir, settings, startAndStop } = site();
  await startAndStop();
  const remount = unmount(dir);
  const elsewhere = createClient({ ...settings, home: scratch(), storage: { dir } });
  onTestFinished(elsewhere.close);
  await Promise.all([
    expect(startAndStop({ taskQueue: "known to the home alone" })).rejects.toMatchObject(isAway),
    expect(startAndStop({ home: scratch() })).rejects.toThrow(`create the folder ${join(dir, "tenants")}`),
    expect(elsewhere.start("measured", { text: "c".repeat(50_000), times: 1 })).rejects.toMatchObject(isAway),
    expect(keysIn(openStorage({ home: settings.home, storage: { dir } }))).rejects.toThrow("Mount its volume again"),
  ]);
  expect(remount()).toEqual([]);

  rmSync(dir, { recursive: true });
  mkdirSync(join(dir, "tenants"), { recursive: true });
  expect(await startAndStop()).toBe(100_001);
});

test("deleting the home starts afresh, though the server remembers its workers", async () => {
  const home = scratch();
  const { startAndStop } = site(join(home, "storage"), home);
  await startAndStop();
  rmSync(home, { recursive: true });
  expect(await startAndStop()).toBe(100_001);
});

test("a folder that the release wrote is known to be in use by whoever has only read it", async () => {
  const home = scratch();
  execFileSync("tar", ["-xf", join(import.meta.dirname, "../homes/0.1.0.tar.gz"), "-C", home]);
  const dir = dirname(
    join(
      home,
      readdirSync(home, { recursive: true }).find((name) => name.endsWith("/tenants")),
    ),
  );
  const storage = openStorage({ home: scratch(), storage: { dir } });
  expect(await storage.get("values/none")).toBeUndefined();
  const remount = unmount(dir);
  for (const call of [storage.get, storage.delete, (key) => storage.put(key, Buffer.of())]) {
    await expect(call("values/none")).rejects.toThrow("Mount its volume again");
  }
  expect(remount()).toEqual([]);
});
