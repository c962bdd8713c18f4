// @module-tag postgres
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { isSubmittingRunReady } from "perdure";
import { createClient } from "perdure/client";
import { scriptedModel } from "perdure/testing";
import { postgresSubmitter } from "perdure/worker";
import pg from "pg";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { perdure } from "../cli/perdure.js";
import { temporalServer } from "../support/hosts.js";
import { startPostgres } from "../support/postgres.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { ADAPTER, agent, gate, graph, tool } from "./tasks.js";
import { virtualGraph } from "./virtual-graph.js";

const postgres = await startPostgres();
const connectionString = `${postgres.url}/postgres?options=-c%20synchronous_commit%3Doff`;
const pool = new pg.Pool({ connectionString }).on("error", () => {});
afterAll(() => pool.end().then(postgres.stop));
await pool.query(`CREATE TABLE jobs (id text PRIMARY KEY, status text, graph_cost_usd numeric, error text);
  CREATE TABLE inbox (job text, key text)`);

// Each reply costs ten cents.
const model = await scriptedModel(() => ({ text: "done", usage: { input: 1, output: 1000 } }));
for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);
afterAll(() => model.close());
const prices = { [ADAPTER]: { input: 0, output: 100 } };
const paid = graph([agent("a")]);

const app = {
  cwd: fileURLToPath(new URL("app", import.meta.url)),
  env: { ...model.env, TEST_POSTGRES: connectionString },
};
const onDeliver = ({ submitterId, idempotencyKey }: any) =>
  pool.query("INSERT INTO inbox VALUES ($1, $2)", [submitterId, idempotencyKey]);
const jobs = postgresSubmitter({ pool, table: "jobs", onDeliver });

/** A submitter as an application with an ORM has it: a copy in memory, of which a save writes every column. */
async function job(status = "Running", id: string = randomUUID()) {
  const copy = { status, cost: null };
  await pool.query("INSERT INTO jobs VALUES ($1, $2)", [id, status]);
  const save = () =>
    pool.query("UPDATE jobs SET status = $2, graph_cost_usd = $3 WHERE id = $1", [id, copy.status, copy.cost]);
  const read = `SELECT status, graph_cost_usd::float AS cost, (SELECT count(*)::int FROM inbox WHERE job = id) AS deliveries`;
  return {
    id,
    save,
    park() {
      copy.status = "Paused";
      return save();
    },
    row: async () => (await pool.query(`${read} FROM jobs WHERE id = $1`, [id])).rows[0],
  };
}

const woken = { status: "Completed", cost: 0.1, deliveries: 1 };
const methods = ["readStatus", "assignCost", "wake", "claim", "deliver"] as const;

/** A store in which one call of `method` fails, just before or just after it has done its work. */
function crashing(method: (typeof methods)[number], moment: "before" | "after") {
  let crashed = false;
  return {
    ...jobs,
    crashed: () => crashed,
    async [method](...args: unknown[]) {
      const result = crashed || moment === "after" ? await (jobs[method] as any)(...args) : undefined;
      if (crashed) return result;
      crashed = true;
      throw new Error("crashed");
    },
  };
}

const orders = <T>(events: T[]): T[][] =>
  events.length === 0
    ? [[]]
    : events.flatMap((first) => orders(events.filter((e) => e !== first)).map((rest) => [first, ...rest]));

test.each([
  ["Running", 0, false],
  ["Running", 300_000, false],
  ["Running", 300_001, true],
  ...["Paused", "Completed", "Failed", "Cancelled", "running", ""].map((status) => [status, 0, true]),
] as [string, number, boolean][])(
  "a submitter that is %j, %i ms after its graph has ended, is ready: %s",
  (status, ms, ready) => {
    expect(isSubmittingRunReady(status, ms)).toBe(ready);
  },
);

describe("a pass, against PostgreSQL in virtual time", () => {
  async function race(store: object) {
    const submitter = await job();
    const run = virtualGraph(paid, submitter.id, store, prices);
    await Promise.all([run.run(), run.at(60_000, submitter.park)]);
    return submitter.row();
  }

  test("a graph that ends before its submitter parks waits for it, where without the gate it would strand it", async () => {
    expect(await race(jobs)).toEqual(woken);
    const ungated = { ...jobs, readStatus: async () => "Paused" };
    expect(await race(ungated)).toEqual({ status: "Paused", cost: null, deliveries: 1 });
  });

  test.each(orders(["ends", "parks", "saves", "dies"]).map((order) => [order.join(", "), order] as const))(
    "in the order %s, with a crash at any step, the cost is counted once and the outcome delivered once",
    async (_, order) => {
      const events = order.filter((event, index) => event === "ends" || index < order.indexOf("dies"));
      const position = (event: string) => events.indexOf(event);
      const parks = position("parks") >= 0;
      // No gate can stop a stale save that comes after the waking. It spoils the row, and nothing else.
      const stale = parks && position("saves") > Math.max(position("parks"), position("ends"));
      const row = stale ? { ...woken, status: "Paused", cost: null } : parks ? woken : { ...woken, status: "Running" };

      const stores = methods.flatMap((method) => [crashing(method, "before"), crashing(method, "after")]);
      await Promise.all(
        stores.map(async (store) => {
          const submitter = await job();
          const act = (event: string) => (event === "parks" ? submitter.park() : submitter.save());
          for (const event of events.slice(0, position("ends"))) await act(event);
          const run = virtualGraph(paid, submitter.id, store, prices);
          const ended = run.run();
          const later = events
            .slice(position("ends") + 1)
            .map((event, i) => run.at((i + 1) * 60_000, () => act(event)));
          const [envelope] = await Promise.all([ended, ...later]);

          expect(store.crashed()).toBe(true);
          expect(await submitter.row()).toEqual(row);
          expect(envelope.metadata.settlement.state).toBe("delivered");
          expect(envelope.metadata.settlement.overdue).toBe(parks ? undefined : true);
        }),
      );
    },
  );

  test("a submitter that dies gets its delivery after the grace period, stays Running, and is reconciled", async () => {
    await pool.query("TRUNCATE jobs");
    const [dead, working] = [await job("Running", "dead'; --"), await job()];
    const run = virtualGraph(paid, dead.id, jobs, prices);
    const [envelope, [early, waiting]]: any = await Promise.all([
      run.run(),
      run.at(299_999, async () => [await dead.row(), run.status().metadata.settlement]),
    ]);
    expect(early).toEqual({ status: "Running", cost: null, deliveries: 0 });
    expect(waiting).toMatchObject({ state: "waiting", graph_status: "succeeded", submitter_status: "Running" });
    expect(await dead.row()).toEqual({ ...woken, status: "Running" });
    expect(envelope.logs.at(-1).message).toContain("is still Running");
    // This one never meant to park.
    await virtualGraph({ ...paid, continuation: "none" }, working.id, jobs, prices).run();
    expect(await working.row()).toEqual({ status: "Running", cost: 0.1, deliveries: 0 });

    const listed = await perdure(["reconcile"], app);
    expect(listed.stdout.trim().split("\n").slice(1)).toEqual([expect.stringMatching(/^jobs +dead'; -- .* Running$/)]);
    expect((await dead.row()).status).toBe("Running");
    const applied = await perdure(["reconcile", "--apply", "--json"], app);
    expect(JSON.parse(applied.stdout)).toMatchObject([
      { submitter_id: dead.id, graph_id: envelope.run_id, failed: true },
    ]);
    const { rows } = await pool.query("SELECT status, error FROM jobs WHERE id = $1", [dead.id]);
    expect(rows).toEqual([{ status: "Failed", error: expect.stringContaining("it never parked") }]);
    expect(await jobs.listAbandoned()).toEqual([]);
  });

  test.each(["Completed", "Failed", "Cancelled"])("a %s submitter is left so, and holds nothing up", async (status) => {
    const submitter = await job(status);
    const envelope = await virtualGraph(paid, submitter.id, jobs, prices).run();
    expect(await submitter.row()).toEqual({ ...woken, status });
    expect(envelope.metadata.settlement).toMatchObject({ state: "delivered", passes: 1 });
  });

  test("while the status cannot be read, nothing is written until the grace period has passed", async () => {
    const submitter = await job("Paused");
    const run = virtualGraph(
      paid,
      submitter.id,
      { ...jobs, readStatus: () => Promise.reject(new Error("down")) },
      prices,
    );
    const [envelope, early] = await Promise.all([run.run(), run.at(299_999, submitter.row)]);
    expect(early).toEqual({ status: "Paused", cost: null, deliveries: 0 });
    expect(await submitter.row()).toEqual(woken);
    expect(envelope.logs.at(-1).message).toContain("cannot be read (readStatus: down)");
  });

  test.each([
    ["assignCost", "expired", 0],
    ["deliver", "delivered", 1],
  ])("if %s fails for 25 hours, the marker is %s", async (method, state, deliveries) => {
    const submitter = await job("Paused");
    const down = (...args: unknown[]) =>
      run.now() < back ? Promise.reject(new Error("down")) : (jobs as any)[method](...args);
    const run = virtualGraph(paid, submitter.id, { ...jobs, [method]: down }, prices);
    const back = run.now() + 25 * 3_600_000;
    expect((await run.run()).metadata.settlement.state).toBe(state);
    expect(await submitter.row()).toEqual({ ...woken, deliveries });
  });

  test("a store that never works is given up, and the envelope says why", async () => {
    const broken = {
      ...jobs,
      readStatus: async () => "Paused",
      assignCost: () => Promise.reject(new Error("no column")),
    };
    const envelope = await virtualGraph(graph([tool("a", "echo", 1)]), "any", broken).run();
    expect(envelope.metadata.settlement).toMatchObject({
      state: "failed",
      error: expect.stringContaining("no column"),
    });
  });

  test("a graph that is cancelled wakes its submitter with what it spent, and delivers nothing", async () => {
    const submitter = await job("Paused");
    const run = virtualGraph(graph([agent("a"), gate("b", "a")]), submitter.id, jobs, prices);
    const [envelope] = await Promise.all([run.run(), run.at(60_000, () => run.root.cancel())]);
    expect(envelope).toMatchObject({ status: "cancelled", metadata: { settlement: { state: "cancelled" } } });
    expect(await submitter.row()).toEqual({ status: "Cancelled", cost: 0.1, deliveries: 0 });
  });

  test("graphs of one submitter that settle at once add up, and a repeated waking ends no later pause", async () => {
    const submitter = await job("Paused");
    const calls: any[] = [];
    const store = { ...jobs, wake: (settlement: any) => calls.push(settlement) && jobs.wake(settlement) };
    await Promise.all([1, 2, 3, 4, 5].map(() => virtualGraph(paid, submitter.id, store, prices).run()));
    expect(await submitter.row()).toEqual({ ...woken, cost: 0.5, deliveries: 5 });
    await submitter.park();
    for (const settlement of calls) await jobs.wake(settlement);
    expect((await submitter.row()).status).toBe("Paused");
  });
});

describe("client.submitGraph", { tags: ["temporal"] }, () => {
  const server = temporalServer();
  const client = createClient({ address: server.address, taskQueue: server.taskQueue, home: server.home });
  afterAll(() => client.close());
  const submit = async (tasks: any, id: string, options: object = {}) =>
    (await client.submitGraph(tasks, { submitter: { store: "jobs", id }, ...options })).runId;
  const serve = async (env = {}) => {
    const fixtures = fileURLToPath(new URL("fixtures.ts", import.meta.url));
    const worker = await startWorkerProcess(server, fixtures, { cwd: app.cwd, env: { ...app.env, ...env } });
    onTestFinished(() => worker.kill());
    return worker;
  };

  test("refuses at once what it can tell is wrong", async () => {
    await expect(submit(graph([tool("a", "echo")]), "x", { allow: {} })).rejects.toThrow(
      /"echo", which is not allowed/,
    );
    await expect(submit({ ...paid, continuation: "reinvoke" }, "x")).rejects.toMatchObject({ code: "invalid_graph" });
    await expect(client.submitGraph(paid, {} as never)).rejects.toThrow('"submitter" is missing');
  });

  test("reconcile settles a terminated graph, and wakes a submitter that was left Paused, but not one that waits", async () => {
    await pool.query("TRUNCATE jobs");
    await serve();
    const gated = graph([agent("a"), gate("b", "a")]);
    const [stranded, stale, waiting, movedOn] = await Promise.all([1, 2, 3, 4].map(() => job("Paused")));
    const parked = async ({ id }: { id: string }) => {
      const runId = await submit(gated, id);
      await until(async () => (await client.status(runId)).metadata.parked);
      return runId;
    };
    for (const submitter of [stale, waiting]) {
      await client.result(await submit(paid, submitter.id));
      await submitter.save();
    }
    const [terminated, replaced] = await Promise.all([stranded, movedOn, waiting, movedOn].map(parked));
    for (const id of [terminated, replaced]) await server.client.workflow.getHandle(id).terminate();
    const query = `TaskQueue = '${server.taskQueue}' AND ExecutionStatus = 'Terminated'`;
    await until(async () => (await server.client.workflow.count(query)).count === 2);

    const env = { TEMPORAL_ADDRESS: server.address, PERDURE_TASK_QUEUE: server.taskQueue, PERDURE_HOME: server.home };
    const reconcile = async (...flags: string[]) => {
      const { stdout } = await perdure(["reconcile", "--json", ...flags], { ...app, env: { ...app.env, ...env } });
      return Object.fromEntries(
        JSON.parse(stdout).map((each: any) => [each.submitter_id, [each.problem, each.applied]]),
      );
    };
    const found = (applied: boolean) => ({
      [stranded.id]: ["graph_terminated", applied],
      [movedOn.id]: ["graph_terminated", applied],
      [stale.id]: ["left_paused", applied],
    });
    expect(await reconcile()).toEqual(found(false));
    expect(await reconcile("--apply")).toEqual(found(true));
    expect(await Promise.all([stranded, stale, waiting, movedOn].map(({ row }) => row()))).toEqual([
      { status: "Cancelled", cost: 0.1, deliveries: 0 },
      woken,
      { status: "Paused", cost: null, deliveries: 1 },
      { status: "Paused", cost: 0.1, deliveries: 0 },
    ]);
    expect(await reconcile()).toEqual({});
  });

  test("settles the race, and survives a worker that is killed after any step of a pass", async () => {
    const doomed = await serve({ TEST_STALL: "1" });

    const racer = await job();
    const mapped = { id: "m", kind: "workflow", workflow: "each", input: "$steps.t", dependsOn: ["t"] };
    const raced = await submit(graph([agent("a"), tool("t", "echo", [1]), mapped]), racer.id);
    await until(async () => ((await client.status(raced)).metadata.settlement as any)?.submitter_status === "Running");
    expect(await racer.row()).toEqual({ status: "Running", cost: null, deliveries: 0 });
    await racer.park();
    expect((await client.result(raced)).outputs.result).toMatchObject({ tasks: { m: { output: [2] } } });
    expect(await racer.row()).toEqual(woken);

    // A mistake that only a worker can see must not leave the submitter parked.
    const mistaken = await job("Paused");
    const { error } = await client.result(await submit(graph([tool("a", "absent")]), mistaken.id));
    expect(error).toMatchObject({ code: "invalid_graph", message: expect.stringContaining("Allowed tools: echo") });
    expect(await mistaken.row()).toEqual({ status: "Failed", cost: 0, deliveries: 1 });
    const lost = await client.result(await submit(paid, "x", { submitter: { store: "job", id: "x" } }));
    expect(lost.error.message).toMatch(/no store "job".*Stores: jobs/);

    const submitters = await Promise.all(methods.map((method) => job("Paused", `stalls after ${method}`)));
    const runs = await Promise.all(submitters.map(({ id }) => submit(paid, id)));
    await until(() => submitters.every(({ id }) => doomed.output().includes(id)));
    await doomed.kill();
    await serve();
    for (const [index, runId] of runs.entries()) {
      expect((await client.result(runId)).metadata.settlement).toMatchObject({ state: "delivered", passes: 2 });
      expect(await submitters[index].row()).toEqual(woken);
    }
  }, 240_000);
});
