// @module-tag temporal
import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { InterceptingCall, type Interceptor } from "@grpc/grpc-js";
import { createClient } from "perdure/client";
import type { Config } from "perdure/worker";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { watchRun } from "../../dist/cli/watch-run.js";
import { openContext } from "../../dist/client/context.js";
import { clientOver } from "../../dist/client/create-client.js";
import { perdure } from "../cli/perdure.js";
import { eventually } from "../server/processes.js";
import { closedAddress, gatesOf, useQueue } from "./harness.js";

const { address, client, env, file, folder, home, startWorker, taskQueue, temporal } = useQueue("client");
const id = (name: string) => `${taskQueue}-${name}`;
const start = async (workflow: string, input?: unknown) => (await client.start(workflow, input)).runId;

beforeAll(async () => void (await startWorker()));

describe("start", () => {
  test("a webhook that is delivered twice at once, and again after the run has ended, makes one run", async () => {
    const mark = file();
    const deliver = () => client.start("job", { mark }, { id: id("hook") });
    const both = await Promise.all([deliver(), deliver()]);
    expect(both.map(({ created }) => created).sort()).toEqual([false, true]);
    const { replay } = await client.result(id("hook"));

    expect(await deliver()).toEqual({ runId: id("hook"), created: false });
    expect((await client.result(id("hook"))).replay).toEqual(replay);
    expect(readFileSync(mark, "utf8")).toBe("ran\n");
  });

  test.each([
    ["an open", "release"],
    ["a closed", "echo"],
  ])("with the id of %s run, 'fail' throws, and 'new' starts another and leaves that one be", async (_, workflow) => {
    const taken = await start(workflow, {});
    await (workflow === "echo" ? client.result(taken) : gatesOf(client, taken));
    const before = await client.status(taken);

    await expect(client.start(workflow, {}, { id: taken, ifExists: "fail" })).rejects.toMatchObject({
      code: "run_exists",
    });
    const another = await client.start(workflow, {}, { id: taken, ifExists: "new" });
    expect(another).toEqual({ runId: expect.stringContaining(`${taken}-`), created: true });
    expect(await client.status(taken)).toMatchObject({ status: before.status, replay: before.replay });
  });

  test("an id that belongs to another workflow's run is not attached to", async () => {
    const taken = await start("echo");
    await expect(client.start("job", {}, { id: taken })).rejects.toThrow('a run of the workflow "echo", not of "job"');
  });

  test.each([
    [{}, { maxTotalCost: 1 }, /maxTotalCost\b.*maxTotalCostUsd/],
    [{}, { maxTotalCostUsd: -1 }, /0 or more/],
    [{}, { ifExists: "replace" }, /attach, fail, new/],
    [{ list: [() => 1] }, {}, /input\.list\[0\] is a function/],
  ])("a wrong input or option is refused before anything is sent: %j %j", async (input, options, message) => {
    await expect(client.start("echo", input, { id: id("never"), ...options } as never)).rejects.toThrow(message);
    await expect(client.status(id("never"))).rejects.toMatchObject({ code: "unknown_run" });
  });
});

describe("result and status", () => {
  test("a Date, a Map and a BigInt come back as they went", async () => {
    const input = { at: new Date(5), byName: new Map([["a", 1n]]), lookalike: { $perdure: "Date", value: "x" } };
    const runId = await start("echo", input);
    expect((await client.result(runId)).outputs.result).toEqual(input);
    expect((await client.status(runId)).outputs.result).toEqual(input);
  });

  test("an input and a result over Temporal's payload limit come back whole", async () => {
    const input = { at: new Date(0), text: "é".repeat(2_000_000) };
    expect((await client.result(await start("echo", input))).outputs.result).toEqual(input);
  });

  test("a failed run resolves to its envelope", async () => {
    expect(await client.result(await start("job", { fail: "no luck" }))).toMatchObject({
      status: "failed",
      status_detail: "told_to_fail",
      error: { code: "told_to_fail", data: { step: "work" } },
    });
    expect((await client.result(await start("jbo"))).error).toMatchObject({ code: "unknown_workflow" });
  });

  test("a signal ends the wait and not the run", async () => {
    const runId = await start("release");
    await expect(client.result(runId, { signal: AbortSignal.timeout(100) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
    expect(await gatesOf(client, runId)).toMatchObject([{ step: "sign-off" }]);
  });

  test("closing a client ends its waits", async () => {
    const other = createClient({ address, taskQueue, home });
    const runId = await start("release");
    const waiting = expect(other.result(runId)).rejects.toMatchObject({ code: "client_closed" });
    await gatesOf(other, runId);
    await other.close();
    await waiting;
  });

  test("an unknown run, an unknown namespace and an absent server are each named", async () => {
    await expect(client.result("nobody")).rejects.toThrow('there is no run "nobody" in the namespace "default"');
    const elsewhere = createClient({ address, namespace: "nowhere", home });
    await expect(elsewhere.status("x")).rejects.toMatchObject({ code: "unknown_namespace" });
    const closed = await closedAddress();
    const alone = createClient({ address: closed, home });
    await expect(alone.start("echo")).rejects.toThrow(`no Temporal server answers at ${closed}`);
    await Promise.all([elsewhere.close(), alone.close()]);
  });
});

describe("approve and resume", () => {
  test("of two people who approve at once, one is told that it was taken, and the guarded step runs once", async () => {
    const mark = file();
    const runId = await start("release", { mark });
    await gatesOf(client, runId);
    const receipts = await Promise.all(["ada", "bob"].map((who) => client.approve(runId, { approved: true, who })));
    expect(receipts.map(({ outcome }) => outcome).sort()).toEqual(["refused", "taken"]);
    const winner = receipts[0]!.outcome === "taken" ? "ada" : "bob";
    expect((await client.result(runId)).outputs.result).toMatchObject({ who: winner });
    expect(readFileSync(mark, "utf8")).toBe("ran\n");
    expect(await client.approve(runId, { approved: false })).toEqual({
      outcome: "refused",
      reason: expect.stringContaining("has ended"),
    });
  });

  test("an edit that fails the schema is refused with the reason, and one that passes is bound", async () => {
    const runId = await start("release");
    await gatesOf(client, runId);
    const refused = await client.approve(runId, { approved: true, value: { tag: 2 } });
    expect(refused).toEqual({ outcome: "refused", reason: expect.stringContaining("tag") });
    const value = { tag: "v2", at: new Date(7) };
    expect(await client.approve(runId, { approved: true, value })).toEqual({ outcome: "taken", step: "sign-off" });
    expect((await client.result(runId)).outputs.result).toMatchObject({ value });
  });

  test("a stranger is refused, a decision for a later gate is held, and a malformed one is not sent", async () => {
    const runId = await start("two-gates");
    await gatesOf(client, runId);
    await expect(client.approve(runId, { approved: "false" } as never)).rejects.toThrow('"approved" must be a boolean');
    expect(await client.approve(runId, { approved: true, who: "eve" })).toMatchObject({
      reason: expect.stringContaining("ada, legal"),
    });
    expect(await client.approve(runId, { approved: true, step: "second" })).toEqual({ outcome: "held" });
    expect(await client.approve(runId, { approved: true, who: "eve", role: "legal" })).toMatchObject({
      outcome: "taken",
    });
    expect((await client.result(runId)).status).toBe("succeeded");
  });

  test("many gates in children are answered at once, by the root's id or the gate's own", async () => {
    const runId = await start("reviews", { count: 14 });
    const gates = await gatesOf(client, runId, 14);
    expect(await client.approve(runId, { approved: true })).toMatchObject({
      reason: expect.stringContaining("14 approvals are open"),
    });
    const child = gates[0]!.run_id;
    await expect(client.cancel(child)).rejects.toThrow(`is a part of the run "${runId}"`);

    const answers = gates.map(({ step, run_id }, index) =>
      client.approve(index % 2 ? runId : run_id, { approved: true, step }),
    );
    expect(await Promise.all(answers)).toEqual(gates.map(({ step }) => ({ outcome: "taken", step })));
    expect((await client.result(runId)).outputs.result).toHaveLength(14);
    const envelope = await client.status(child);
    expect(envelope).toMatchObject({ status: "succeeded", parent_run_id: runId });
    expect(envelope.steps.map((step) => step.id)).toContain(gates[0]!.step);
    expect(envelope).not.toHaveProperty("outcome");
  });

  test("an event is taken, dropped as a repeat, or held until its step", async () => {
    const runId = await start("order");
    await gatesOf(client, runId);
    const early = { event: "paid", step: "balance", payload: 2n, id: "b" };
    expect(await client.resume(runId, early)).toEqual({ outcome: "held" });
    expect(await client.resume(runId, early)).toMatchObject({ outcome: "duplicate" });
    expect(await client.resume(runId, { event: "paid", key: "k1", payload: 1 })).toEqual({
      outcome: "taken",
      step: "deposit",
    });
    expect((await client.result(runId)).outputs.result).toEqual([1, 2n]);
  });
});

test("an answer for a step that cannot exist is refused with the choices, and the command exits with 2", async () => {
  const runId = await start("two-gates");
  await gatesOf(client, runId);
  expect(await client.resume(runId, { event: "paid", step: "second" })).toEqual({
    outcome: "refused",
    reason: 'the workflow has no step "second" that takes an event. Steps that may: none',
  });
  const { code, stderr } = await perdure(["approve", runId, "--step", "secondd"], { env, cwd: folder });
  expect([code, stderr]).toEqual([2, expect.stringContaining("Steps that may: first, second")]);
});

test("every method refuses an option that it does not know, and names those that it has", async () => {
  const runId = await start("release");
  const wrong = { misspelt: "failed" } as never;
  const calls = {
    "workflow, status, limit, cursor": () => client.list(wrong),
    "workflow, approver, limit, cursor": () => client.pending(wrong),
    signal: () => client.result(runId, wrong),
    "cursor, signal": () => client.stream(runId, wrong)[Symbol.asyncIterator]().next(),
    reason: () => client.cancel(runId, wrong),
    note: () => client.schedules.pause("any", wrong),
    "connection, address": async () => createClient(wrong),
  };
  for (const [fields, call] of Object.entries(calls)) {
    const message = expect.stringContaining(`unknown field "misspelt". Fields: ${fields}`);
    await expect(call()).rejects.toMatchObject({ code: "input_invalid", message });
  }
  await expect(client.list("failed" as never)).rejects.toThrow('must be an object, not the string "failed"');
  await createClient({ address, home, paths: ["flows"], config: {}, heartbeatIntervalMs: 5_000 } as never).close();
  // This does not compile once the config has a new key.
  const config: Required<Config> = {
    ...{ storage: { dir: home }, codecs: [], limits: {}, submitters: {} },
    ...{ serve: {}, adapters: {}, prices: {}, contextWindows: {} },
  };
  await createClient({ address, home, ...config }).close();
});

test("a query that the server is too busy to take is sent again", async () => {
  let refusals = 2;
  const busy: Interceptor = (options, next) =>
    new InterceptingCall(next(options), {
      start(metadata, listener, start) {
        if (!options.method_definition.path.endsWith("/QueryWorkflow") || refusals-- <= 0)
          return start(metadata, listener);
        start(metadata, { onReceiveStatus: (status, pass) => pass({ ...status, code: 8, details: "buffer is full" }) });
      },
    });
  const patient = createClient({ connection: { address, interceptors: [busy] }, taskQueue, home });
  onTestFinished(() => patient.close());
  const runId = await start("release");
  await gatesOf(client, runId);
  expect((await patient.status(runId)).status).toBe("approval_required");
  expect(refusals).toBeLessThan(0);
});

test("following a run queries it when it has changed, and seldom otherwise", async () => {
  let queries = 0;
  const counting: Interceptor = (options, next) => {
    if (options.method_definition.path.endsWith("/QueryWorkflow")) queries++;
    return new InterceptingCall(next(options));
  };
  const context = openContext({ connection: { address, interceptors: [counting] }, taskQueue, home });
  onTestFinished(context.close);
  const [mark, done] = [file(), file()];
  const runId = await start("beside", { mark, until: done });
  await eventually(() => expect(existsSync(mark)).toBe(true));

  let readings = 0;
  const connected = { context, client: clientOver(context) } as never;
  for await (const { steps } of watchRun(connected, runId, new AbortController().signal)) {
    if (steps.some(({ id }) => id === "both/works/after")) break;
    if (++readings !== 12) continue;
    expect(queries).toBeGreaterThan(0);
    expect(queries).toBeLessThanOrEqual(readings / 3);
    writeFileSync(done, "");
  }
  expect(readings).toBeGreaterThanOrEqual(12);
});

test("a cancelled run keeps its reason, and a second cancel changes nothing", async () => {
  const mark = file();
  const runId = await start("job", { mark, until: file() });
  await eventually(() => expect(existsSync(mark)).toBe(true));
  expect(await client.cancel(runId, { reason: "wrong day" })).toEqual({ requested: true });
  expect(await client.result(runId)).toMatchObject({
    status: "cancelled",
    cancellation: { reason: "wrong day" },
    steps: [{ id: "work", status: "cancelled" }],
  });
  expect(await client.cancel(runId)).toEqual({ requested: false });
});

describe("with no Perdure code", () => {
  test("a script that imports only @temporalio/client starts a run, sees its gate, approves, and gets the envelope", async () => {
    const script = join(import.meta.dirname, "plain-client.mjs");
    const { stdout } = await promisify(execFile)(process.execPath, [script, id("plain")], {
      env: { ...process.env, ...env },
    });
    expect(JSON.parse(stdout)).toMatchObject({
      parked: { status: "approval_required", metadata: { pending: [{ step: "sign-off", prompt: "Ship it?" }] } },
      final: { status: "succeeded", outputs: { result: { approved: true, who: "legal" } } },
      again: "WorkflowExecutionAlreadyStartedError",
    });
  });

  test("so does the temporal CLI", async () => {
    const run = ["--workflow-id", id("temporal-cli"), "--output", "json"];
    await temporal("workflow", "start", ...run, "--type", "release", "--task-queue", taskQueue, "--input", "{}");
    await eventually(async () => {
      const { queryResult } = JSON.parse(await temporal("workflow", "query", ...run, "--name", "result"));
      expect(queryResult[0].status).toBe("approval_required");
    });
    await temporal("workflow", "signal", ...run, "--name", "approve", "--input", '{"approved":true,"who":"legal"}');
    const { result } = JSON.parse(await temporal("workflow", "result", ...run));
    expect(result).toMatchObject({ status: "succeeded", outputs: { result: { who: "legal" } } });
  });
});
