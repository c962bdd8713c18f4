import { randomUUID } from "node:crypto";
import { workflow } from "perdure";
import { createClient } from "perdure/client";
import { testRun } from "perdure/testing";
import { createWorker } from "perdure/worker";
import { afterAll, describe, expect, test } from "vitest";
import { sha256 } from "../../dist/storage/content.js";
import { continued } from "../checkpoints/fill.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import * as workflows from "./turn-workflows.js";

const path = new URL("./turn-workflows.ts", import.meta.url).pathname;
const temporal = temporalHost(path);
const client = createClient({ address: temporal.address, taskQueue: temporal.taskQueue, home: temporal.home });
afterAll(client.close);
const { world } = workflows;

const hold = (name: string) => {
  let release = () => {};
  world.holds.set(name, new Promise<void>((resolve) => (release = resolve)));
  return release;
};
const logOf = (tenant: string) =>
  world.log.filter((line: string) => line.includes(tenant)).map((line: string) => line.replace(tenant, ""));
const statuses = async (runs: any[]) =>
  (await Promise.all(runs.map((run) => run.status()))).map(({ status }) => status);

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("runs past a key's limit are queued, get a place in the order of their starts, and hold up no other key", async () => {
    const tenant = `${randomUUID()} ' OR 1=1 / 🙂 \ud83d`;
    const start = (name: string, key = tenant) => host.start(workflows.limited, { tenant: key, name });
    const runs = [await start("a"), await start("b")];
    await Promise.all(runs.map((run) => run.gates("gate")));
    for (const name of ["c", "d", "e"]) runs.push(await start(name));
    await Promise.all(runs.slice(2).map((run) => run.until(({ logs }) => logs.length > 0)));
    await (await start("other", randomUUID())).gates("gate");
    expect(await statuses(runs)).toEqual(["approval_required", "approval_required", "queued", "queued", "queued"]);

    await runs[2].cancel();
    expect([(await runs[2].result()).status, (await runs[2].result()).steps]).toEqual(["cancelled", []]);
    await runs[0].approve({ approved: true });
    await runs[3].gates("gate");
    expect((await runs[4].status()).status).toBe("queued");
    await runs[1].cancel();
    await runs[4].gates("gate");
  });

  test("a key that is no string, or is too long, fails its run by name", async () => {
    for (const tenant of [7, null, "", "x".repeat(1_001)]) {
      const input = { tenant, name: "n" };
      const failures = await Promise.all(
        [workflows.limited, workflows.debounced, workflows.call].map((each) => host.run(each, input)),
      );
      expect(
        failures.map(({ error }) => /input_invalid — (.*) must be a string/.exec(error.message ?? "")?.[1]),
      ).toEqual([...['"concurrency.key"', '"debounce.key"', '"limits.key" of tool "one-at-a-time"']]);
    }
  });

  test("of a burst of runs only the last goes on, and the others name it", async () => {
    const tenant = randomUUID();
    const start = (name: string, key = tenant) => host.start(workflows.debounced, { tenant: key, name });
    const runs = await Promise.all(["a", "b", "c"].map((name) => start(name)));
    const other = await start("other", randomUUID());
    const ended = await Promise.all(runs.map((run) => run.result()));
    const [winner, ...more] = ended.filter(({ status }) => status === "succeeded");
    const skipped = ended.filter(({ status }) => status === "skipped");
    expect([more, ...skipped.map(({ metadata, steps }) => [metadata.superseded_by, steps])]).toEqual([
      ...[[], [winner.run_id, []], [winner.run_id, []]],
    ]);
    expect(outputOf(await other.result())).toBe("other");
    expect(outputOf(await (await start("later")).result())).toBe("later");
  });

  test("calls for one key do not overlap, also in batches, and a key that waits delays no other", async () => {
    const [tenant, other] = [randomUUID(), randomUUID()];
    const release = hold(`${tenant}a`);
    const first = await host.start(workflows.call, { tenant, name: `${tenant}a` });
    await until(() => logOf(tenant).length);
    const items = [
      ...["b", "c"].map((name) => ({ tenant, name: tenant + name })),
      { tenant: other, name: `${other}x` },
    ];
    const map = await host.start(workflows.batched, items);
    await until(() => logOf(other).length === 2);
    expect(logOf(tenant)).toEqual(["+a"]);
    release();
    await Promise.all([first.result(), map.result().then(outputOf)]);
    expect(logOf(tenant).join("")).toMatch(/^\+a-a(\+([bc])-\2){2}$/);
  });

  test("a slow call keeps no other key's permit, though the step asks for batches", async () => {
    const [slow, other] = [randomUUID(), randomUUID()];
    const release = hold(`${slow}a`);
    const items = [slow, other, other].map((tenant) => ({ tenant, name: `${tenant}a` }));
    const map = await host.start(workflows.batched, items);
    await until(() => logOf(other).length === 4);
    release();
    outputOf(await map.result());
  });

  test("a driver file's tool has its key read from its parsed input", async () => {
    expect(outputOf(await host.run(workflows.viaDriverFile, {}))).toBe("anyone");
    expect((await host.run(workflows.viaDriverFile, { tenant: 7 })).error.message).toContain('"limits.key"');
  });
});

describe.concurrent("on Temporal", { tags: ["temporal"] }, () => {
  test("a run keeps its place through a checkpoint, and a terminated one frees it though its id is used again", async () => {
    const tenant = randomUUID();
    const holder = await temporal.start(workflows.single, { tenant, name: "long" });
    await holder.gates("gate");
    await continued(temporal.client, holder.id);
    const waiter = await temporal.start(workflows.single, { tenant, name: "next" });
    await waiter.until(({ status, logs }) => status === "queued" && logs.length > 0);
    const { taskQueue } = temporal;
    const { events } = await holder.handle.fetchHistory();
    expect(JSON.stringify(events)).not.toContain("perdure.acquire");

    const args = [{ tenant: randomUUID(), name: "new" }];
    await temporal.client.workflow.start("single", {
      taskQueue,
      workflowId: holder.id,
      args,
      workflowIdConflictPolicy: "TERMINATE_EXISTING",
    });
    await waiter.gates("gate");
  });

  test("calls whose permits piled up while no worker took them still start at their key's rate", async () => {
    const { address, home } = temporal;
    const taskQueue = randomUUID();
    async function serve() {
      const worker = await createWorker({ paths: [path], connection: { address }, taskQueue, home });
      const running = worker.run();
      return () => {
        worker.shutdown();
        return running;
      };
    }
    const { starts } = world;
    let stop = await serve();
    const run = await temporal.start(workflows.onOtherQueue, taskQueue);
    await until(() => starts.length > 0);
    await stop();
    const before = starts.length;
    const shard = temporal.client.workflow.getHandle(`${run.id}/each[0-7]`);
    const pending = async () => (await shard.describe()).raw.pendingActivities ?? [];
    await until(
      async () =>
        (await pending()).filter(({ activityType }) => activityType?.name === "elsewhere").length === 8 - before,
    );
    stop = await serve();
    outputOf(await run.result().finally(stop));
    expect(starts).toHaveLength(8);
    // Three may start together, since a worker allows for a second of unevenness.
    expect(starts[7] - starts[before]).toBeGreaterThanOrEqual((8 - before - 3) * 500 - 50);
  });

  test("a semaphore that someone cancels still knows its holder", async () => {
    const tenant = randomUUID();
    const holder = await temporal.start(workflows.single, { tenant, name: "holder" });
    await holder.gates("gate");
    const key = JSON.stringify(["concurrency", temporal.taskQueue, "single", tenant]);
    await temporal.client.workflow.getHandle(`perdure.semaphore/${sha256(key)}`).cancel();
    const waiter = await temporal.start(workflows.single, { tenant, name: "next" });
    const asked = await waiter.until(({ status, logs }) => status === "approval_required" || logs.length > 0);
    expect(asked.status).toBe("queued");
    await holder.cancel();
    await waiter.gates("gate");
  });

  test("a retry waits for a place, and is not debounced", async () => {
    const tenant = randomUUID();
    const first = await temporal.start(workflows.single, { tenant, name: "first" });
    await first.gates("gate");
    await first.cancel();
    await first.result();
    const holder = await temporal.start(workflows.single, { tenant, name: "holder" });
    await holder.gates("gate");
    const { runId } = await client.retry(first.id);
    await until(async () => (await client.status(runId)).status === "queued");
    await holder.cancel();
    await until(async () => (await client.status(runId)).status === "approval_required");

    const cancelled = await temporal.start(workflows.debounced, { tenant, name: "old" });
    await cancelled.cancel();
    await cancelled.result();
    const [retried, fresh] = await Promise.all([
      client.retry(cancelled.id),
      temporal.run(workflows.debounced, { tenant, name: "new" }),
    ]);
    expect([outputOf(await client.result(retried.runId)), outputOf(fresh)]).toEqual(["old", "new"]);
  });
});

describe("on virtual time", () => {
  const items = (...names: string[]) => names.map((name) => ({ tenant: name[0], name }));

  test("each key has its own rate", async () => {
    const { calls } = await testRun(workflows.fanOut("paced", workflows.paced), {
      input: items("a1", "a2", "b1", "a3"),
    });
    expect(Object.fromEntries(calls.map(({ input, atMs }: any) => [input.name, atMs]))).toEqual({
      a1: 0,
      b1: 0,
      a2: 60_000,
      a3: 120_000,
    });
  });

  test("a pause holds the calls that are waiting for their turns", async () => {
    const options = { input: items("a1", "a2", "a3"), pause: { afterMs: 1_000, untilMs: 600_000 } };
    const { calls } = await testRun(workflows.fanOut("paused", workflows.paced), options);
    expect(calls.map(({ atMs }: any) => atMs)).toEqual([0, 600_000, 660_000]);
  });

  test("a call gives its permit up while it waits to be tried again", async () => {
    const retrying = workflows.fanOut("retrying", workflows.oneAtATime, { retry: { initialMs: 60_000 } });
    const { calls } = await testRun(retrying, { input: items("a-flaky", "a2") });
    expect(calls.map(({ input }: any) => input.name)).toEqual(["a-flaky", "a2", "a-flaky"]);
  });

  test("an entry in the config replaces a keyed limit", async () => {
    const options = { input: items("a1", "a2"), config: { limits: { paced: {} } } };
    expect((await testRun(workflows.fanOut("lifted", workflows.paced), options)).elapsedMs).toBe(0);
  });

  test("the wait of a debounce does not count towards the workflow's timeout", async () => {
    const slow = workflow({ id: "slow", debounce: { key: () => "k", ms: 3_600_000 }, timeoutMs: 1_000 }).sleep("nap", {
      durationMs: 500,
    });
    const { error, elapsedMs } = await testRun(slow);
    expect([error, elapsedMs]).toEqual([undefined, 3_600_500]);
  });
});
