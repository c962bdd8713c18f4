// @module-tag temporal
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { perdure } from "../cli/perdure.js";
import { gatesOf, useQueue } from "../client/harness.js";
import { until } from "../support/until.js";
import { address, project, client as temporal } from "../worker/projects.js";

const rarely = "0 0 29 2 *";

const report = (edition: string) => ({
  "report.ts": `export default { id: "report", steps: [{ kind: "approval", id: "gate", prompt: "${edition}" }],
    output: (b) => ({ edition: "${edition}", input: b.input, scheduledAt: b.run.scheduledAt, cwd: b.run.cwd }) };`,
});

test("a schedule fires, and takes new code after a deploy, while its parked run keeps the old", async () => {
  const app = project(report("old"));
  const { taskQueue: id, home } = app.options;
  const client = createClient({ address, taskQueue: id, home });
  onTestFinished(() => client.close());
  const { schedules } = client;
  const current = async () => (await schedules.list())[0];
  const finish = async (runId: string) => {
    await gatesOf(client, runId);
    await client.approve(runId, { approved: true });
    return (await client.result(runId)).outputs.result;
  };

  const before = await createWorker(app.options);
  const input = { since: new Date(0) };
  const first = await before.runUntil(async () => {
    await schedules.create({ id, workflow: "report", cron: "@every 1s", input, cwd: "/srv" });
    const { last_run_id } = await until(current, (schedule) => schedule?.skipped);
    await gatesOf(client, last_run_id!);
    return last_run_id!;
  });

  app.write(report("new"));
  const after = await createWorker(app.options);
  await after.runUntil(async () => {
    const { runs } = await until(client.list, (list) => list.runs.length);
    expect(runs).toMatchObject([{ run_id: first, workflow_id: "report" }]);
    const scheduledAt = new Date(first.slice(id.length + 1)).toISOString();
    expect(await finish(first)).toEqual({ edition: "old", input, scheduledAt, cwd: "/srv" });

    const { last_run_id: second } = await until(current, (schedule) => schedule?.last_run_id !== first);
    await schedules.delete(id);
    expect(await finish(second!)).toMatchObject({ edition: "new", input });
  });
  expect(await until(schedules.list, (all) => all.length === 0)).toEqual([]);
});

describe("a task queue's schedules", () => {
  const { client, taskQueue, env, folder } = useQueue("schedules");
  const { schedules } = client;
  const other = useQueue("other").client.schedules;
  const command = (...args: string[]) => perdure(["schedule", ...args], { env, cwd: folder });
  const create = (name: string, options = {}) =>
    schedules.create({ id: `${taskQueue}-${name}`, workflow: "job", cron: rarely, ...options });
  afterAll(async () => {
    for (const { id } of await schedules.list()) await schedules.delete(id);
  });

  test("the command creates one in a time zone, pauses, triggers, lists and deletes it", async () => {
    const id = `${taskQueue} it's "odd"`;
    const flags = ["--id", id, "--cron", "30 6 * * FRI", "--time-zone", "Asia/Tokyo", "--max-cost", "2", "-i", "[1]"];
    expect(await command("create", "job", ...flags)).toMatchObject({ code: 0, stdout: `${id}\n` });
    const [created] = await until(schedules.list, (all) => all.length);
    expect(created).toMatchObject({ id, cron: "30 6 * * FRI", time_zone: "Asia/Tokyo", overlap: "skip" });
    expect(new Date(created.next_at!).toUTCString()).toMatch(/^Thu, .* 21:30:00/);
    expect((await temporal.schedule.getHandle(id).describe()).action.args).toEqual([[1], { maxTotalCostUsd: 2 }]);

    const paused = JSON.parse((await command("pause", id, "--note", "holidays", "--json")).stdout);
    expect([paused.paused, paused.note, paused.next_at]).toEqual([true, "holidays", undefined]);
    const runId = (await command("trigger", id)).stdout.trimEnd();
    expect(runId).toMatch(`${id}-20`);
    expect(await command("trigger", id)).toMatchObject({ code: 1, stderr: expect.stringContaining(runId) });
    expect((await command("list")).stdout).toMatch(/job +30 6 \* \* FRI Asia\/Tokyo +paused: holidays +1 /);
    expect(await schedules.unpause(id)).toMatchObject({ paused: false, next_at: created.next_at });

    expect((await command("delete", id)).code).toBe(0);
    expect(await command("unpause", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("no schedule") });
  });

  test("a trigger follows the overlap policy, and two in a row make two runs", async () => {
    const [all, one] = [await create("all", { overlap: "allow_all" }), await create("one", { overlap: "buffer_one" })];
    const twice = async (id: string): Promise<any[]> => [await schedules.trigger(id), await schedules.trigger(id)];
    const [both, [started, queued]] = await Promise.all([twice(all.id), twice(one.id)]);
    expect(both.map(({ outcome }) => outcome)).toEqual(["started", "started"]);
    expect(both[0].runId).not.toBe(both[1].runId);
    expect(queued).toEqual({ outcome: "queued", open: [started.runId] });
  });

  test("another task queue can neither see nor change one, nor take its id", async () => {
    const { id } = await create("mine");
    await until(schedules.list, (all) => all.some((schedule) => schedule.id === id));
    expect(await other.list()).toEqual([]);
    for (const method of ["pause", "unpause", "trigger", "delete"] as const) {
      await expect(other[method](id)).rejects.toMatchObject({ code: "unknown_schedule" });
    }
    await expect(other.create({ id, workflow: "x", cron: rarely })).rejects.toMatchObject({ code: "schedule_exists" });
  });

  test("a time must match both the day of the month and the day of the week", async () => {
    const { next_at } = await create("unlucky", { cron: "0 9 13 * FRI" });
    expect(new Date(next_at!).toUTCString()).toMatch(/^Fri, 13 .* 09:00:00/);
  });

  test.each([
    ["@daily", "@daily"],
    [" */15  6-8 * jan,December MON-fri ", "*/15 6-8 * jan,December MON-fri"],
    ["5/20 0 * * 7", "5/20 0 * * 7"],
    ["@every 1d12h", "@every 36h"],
  ])("the server takes the line %j, which reads back as %j", async (cron, read) => {
    expect((await create(cron.replace(/\W/g, "_"), { cron, paused: true })).cron).toBe(read);
  });

  test.each([
    [{ cron: "61 * * * *" }, '"61" is no minute: those run from 0 to 59'],
    [{ cron: "0 9 * * FRIDAG" }, '"FRIDAG" is no day of the week'],
    [{ cron: "0 0 9 * * *" }, 'needs five fields, as in "30 6 * * FRI", or a name such as @daily, not "0 0 9 * * *"'],
    [{ cron: "0 0 31 2,4 *" }, '"0 0 31 2,4 *" never comes'],
    [{ cron: "@every 0s" }, "a period above 0"],
    [{ cron: undefined }, '"cron" is missing'],
    [{ timeZone: "Mars/Olympus" }, '"Mars/Olympus" is not an IANA time zone'],
    [{ timeZone: "+01:00" }, '"+01:00" is not an IANA time zone'],
    [{ timeZone: "asia/tokyo" }, "must be written Asia/Tokyo"],
    [{ timeZone: "asia/kolkata" }, "asia/kolkata"],
    [{ overlap: "never" }, '"skip", "buffer_one"'],
    [{ maxCost: 1 }, 'unknown field "maxCost"'],
    [{ id: "x".repeat(201) }, "200 bytes"],
  ])("a wrong option is refused by name (%#)", async (options, message) => {
    const refusal = { code: "input_invalid", message: expect.stringContaining(message) };
    await expect(create("wrong", options)).rejects.toMatchObject(refusal);
  });
});

describe("with encryption", () => {
  const namespace = `sealed-schedules-${Date.now()}`;
  const queue = useQueue("sealed", namespace);

  test("a large input is hidden, outlives gc, and reaches the run", async () => {
    vi.stubEnv("PERDURE_ENCRYPTION_KEYS", `one:${randomBytes(32).toString("base64")}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const client = createClient({ address, namespace, taskQueue: queue.taskQueue, home: queue.home });
    onTestFinished(() => client.close());
    await queue.temporal("operator", "namespace", "create");
    await until(() => client.list().catch(() => undefined));
    await queue.startWorker();

    const input = "marker ".repeat(10_000);
    await client.schedules.create({ workflow: "echo", cron: rarely, input, cacheKey: "marker" });
    const described = await queue.temporal("schedule", "describe", "--schedule-id", "echo", "--output", "json");
    expect(described).toContain(Buffer.from("binary/").toString("base64").slice(0, 8));
    expect(described).not.toMatch(/marker|cacheKey|eyJjYWNoZUtleS/);

    await until(client.schedules.list, (all) => all.length);
    const stored = () =>
      readdirSync(join(queue.home, "storage"), { recursive: true })
        .filter((name) => name !== "sweeps")
        .sort();
    const before = stored();
    const gc = await perdure(["gc", "--min-age", "0s"], { env: queue.env, cwd: queue.folder });
    expect([gc.code, stored()], gc.stderr).toEqual([0, before]);
    const { runId } = (await client.schedules.trigger("echo")) as { runId: string };
    expect((await client.result(runId)).outputs.result).toBe(input);
  });
});
