import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { createClient } from "perdure/client";
import { afterAll, describe, expect, test } from "vitest";
import { inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { callsOf, labelsOf, range } from "./fixtures/probe.js";
import { broken, hooked, slowHook } from "./fixtures/retry.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/retry.ts`);
const { address, taskQueue, home } = temporal;
const client = createClient({ address, taskQueue, home });
afterAll(() => client.close());
const main = `${import.meta.dirname}/../../dist/cli/main.js`;

/** Retries a run to its end, and gives that with the calls that it made. */
async function retried(runId: string, tag: string, options = {}) {
  const before = callsOf(tag).length;
  const envelope = await client.result((await client.retry(runId, options)).runId);
  return { envelope, calls: labelsOf(tag).slice(before).sort() };
}
const keysOf = (tag: string, wanted: string) =>
  new Set(
    callsOf(tag)
      .filter(({ label }) => label === wanted)
      .map(({ key }) => key),
  );

describe.concurrent("a retry", { tags: ["temporal"] }, () => {
  test("runs the item that failed and what had not finished, with the same keys, and nothing else", async () => {
    broken().add("hundred:item64");
    const first = await temporal.run("hundred", "hundred");
    expect(first.error.data?.step).toBe("each[64]/item");
    const finished = labelsOf("hundred", "done");
    broken().delete("hundred:item64");

    const { added } = await client.planRetry(first.run_id);
    const { envelope, calls } = await retried(first.run_id, "hundred");
    const all = ["first", ...range(100).map((n) => `item${n}`), "last"];
    expect(calls).toEqual(all.filter((label) => !finished.includes(label)).sort());
    expect(envelope).toMatchObject({ status: "succeeded", metadata: { retry_of: { run_id: first.run_id } } });
    expect(envelope.steps.map(({ reused }) => reused)).toEqual([true, undefined, undefined]);
    expect(envelope.steps[1]?.output).toEqual(all.slice(1, -1));
    expect(keysOf("hundred", "item64").size).toBe(1);
    expect(added.reduce((sum, { count }) => sum + count, 0)).toBe(calls.length);
  });

  test("reuses calls of every dispatch, stored values, decisions and events, through a second retry too", async () => {
    broken().add("kinds:last");
    const run = await temporal.start("every-kind", "kinds");
    await run.approve({ approved: true, step: "s/gate" });
    await run.approve({ approved: true, step: "s/edited", value: { label: "edited", value: "by hand" } });
    await run.resume({ event: "paid", payload: 12 });
    await run.result();
    const second = await retried(run.id, "kinds");
    broken().delete("kinds:last");
    const third = await retried(second.envelope.run_id, "kinds");
    expect([second.calls, third.calls]).toEqual([["last"], ["last"]]);
    expect(outputOf(third.envelope)).toEqual([50_000, "by hand", 12]);
    expect(keysOf("kinds", "last").size).toBe(1);
  });

  test("gives a body the time and the random numbers that it had, through a second retry too", async () => {
    broken().add("stamped:last");
    const first = await temporal.run("stamped", "stamped");
    const second = await retried(first.run_id, "stamped");
    broken().delete("stamped:last");
    const third = await retried(second.envelope.run_id, "stamped");
    expect([second.calls, third.calls]).toEqual([["last"], ["last"]]);
    expect(third.envelope.steps[0]?.output).toEqual(first.steps[0]?.output);
    const fork = await retried(first.run_id, "stamped", { from: "each" });
    expect(fork.envelope.steps[0]?.output).not.toEqual(first.steps[0]?.output);
  });

  test("as a fork, runs its step and what follows it, with new keys, and not what runs beside it", async () => {
    const { run_id } = await temporal.run("forked", "fork", { cacheKey: "k" });
    expect((await retried(run_id, "fork", { from: "both/right/each[1]/g/t" })).calls).toEqual(["y", "z"]);
    expect((await retried(run_id, "fork", { from: "both" })).calls).toEqual(["left", "x0", "x1", "y", "y", "z"]);
    expect(keysOf("fork", "z").size).toBe(3);
    for (const from of ["bothh", "both/left", "both/right/each[2]/g/t"]) {
      await expect(client.retry(run_id, { from })).rejects.toThrow(`no step "${from}". Its steps: a, both,`);
    }
  });

  test("leaves what collect tolerated, unless the command line asks for the failed items", async () => {
    broken().add("tolerant:item1");
    const { run_id } = await temporal.run("tolerant", "tolerant");
    broken().delete("tolerant:item1");
    const plain = await retried(run_id, "tolerant");
    expect([plain.calls, plain.envelope.steps[0]?.counts?.failed]).toEqual([[], 1]);

    const env = { ...process.env, TEMPORAL_ADDRESS: address, PERDURE_TASK_QUEUE: taskQueue, PERDURE_HOME: home };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [main, "retry", run_id, "--failed-items", "--wait", "--json"],
      { env },
    );
    expect(JSON.parse(stdout).steps[0].counts).toEqual({ total: 3, succeeded: 3, failed: 0 });
    expect(labelsOf("tolerant").slice(4)).toEqual(["item1"]);
  });

  test("does anew, with a new key, what was compensated", async () => {
    broken().add("undone:last");
    const { run_id } = await temporal.run("undone", "undone");
    broken().delete("undone:last");
    expect((await retried(run_id, "undone")).calls).toEqual(["charge", "last"]);
    expect(keysOf("undone", "charge").size).toBe(2);
  });

  test("gives a new key to a call that succeeded with another input", async () => {
    await retried((await temporal.run("changed", "changed")).run_id, "changed");
    expect(keysOf("changed", "charge").size).toBe(2);
  });

  test("with another input runs what that changes, attaches when repeated, and keeps the correction", async () => {
    broken().add("invoice:send");
    const { run_id } = await temporal.run("invoiced", { tag: "invoice", amount: 1999 });
    const input = { tag: "invoice", amount: 19.99 };
    expect((await retried(run_id, "invoice", { input })).calls).toEqual(["charge", "send"]);
    expect(keysOf("invoice", "charge").size).toBe(2);

    broken().delete("invoice:send");
    const { envelope, calls } = await retried(run_id, "invoice");
    expect([calls, envelope.steps[1]?.output]).toEqual([["send"], 19.99]);
    for (const options of [{}, { input: { amount: 19.99, tag: "invoice" } }])
      expect(await client.retry(run_id, options)).toEqual({ runId: envelope.run_id, created: false });

    const env = { ...process.env, TEMPORAL_ADDRESS: address, PERDURE_TASK_QUEUE: taskQueue, PERDURE_HOME: home };
    const args = ["retry", run_id, "--input", JSON.stringify({ ...input, amount: 5 }), "--wait", "--json"];
    const { stdout } = await promisify(execFile)(process.execPath, [main, ...args], { env });
    const { steps } = JSON.parse(stdout);
    expect(steps).toMatchObject([{ reused: true }, { output: 5 }, { reused: true }]);
  });

  test("through a graph runs the task that failed and its dependents, and forks at a task", async () => {
    const tag = undefined as never;
    broken().add("undefined:left");
    const first = await temporal.run("planned");
    expect(outputOf(first)).toMatchObject({ status: "failed", tasks: { right: { status: "succeeded" } } });
    broken().delete("undefined:left");

    const { envelope, calls } = await retried(first.run_id, tag);
    expect(calls).toEqual(["join", "left"]);
    expect(outputOf(envelope)).toMatchObject({ status: "succeeded", tasks: { join: { output: [["top"], "nested"] } } });
    expect(keysOf(tag, "left").size).toBe(1);
    expect((await retried(envelope.run_id, tag, { from: "plan/right" })).calls).toEqual(["join", "nested"]);
  });

  test("is refused for a run that is open, and for a child", async () => {
    const run = await temporal.start("every-kind", "open");
    await run.gates("s/gate");
    await expect(client.retry(run.id)).rejects.toMatchObject({ code: "run_open" });
    await expect(client.retry(`${run.id}/s`)).rejects.toThrow(`Retry its root, "${run.id}"`);
    await run.cancel();
    await run.result();
  });
});

test.for([inProcessHost(), temporal])(
  "on the $name host a hook hears each gate open and close, and its failure blocks none",
  { tags: ["temporal"] },
  async (host) => {
    const run = await host.start(hooked);
    await until(() => callsOf(run.id).length);
    await run.gates("s/gate");
    await run.approve({ approved: true, who: "legal" });
    await run.gates("wait");
    await run.cancel();
    const { logs } = await run.result();
    const events: any[] = callsOf(run.id);
    const closed = (step: string) => events.find(({ event, gate }) => event === "closed" && gate.step === step);
    expect(events[0]).toMatchObject({
      event: "opened",
      run: { id: run.id, workflow: "hooked" },
      gate: { step: "s/gate", value: "x".repeat(40_000) },
    });
    expect(closed("s/gate")).toMatchObject({
      outcome: "approved",
      decision: { who: "legal" },
      opened: { message: "for s/gate" },
    });
    expect([closed("late").outcome, closed("late").opened, closed("wait").outcome]).toEqual([
      "timeout",
      undefined,
      "cancelled",
    ]);
    expect(new Set(events.map(({ key }) => key)).size).toBe(6);
    expect(logs).toMatchObject(
      [0, 1].map(() => ({ level: "error", step: "late", message: expect.stringContaining("chat is down") })),
    );
  },
);

test("a slow hook holds up no step, even for a gate in a child", async () => {
  const run = await inProcessHost().start(slowHook);
  await run.approve({ approved: true, step: "slow/gate" });
  await run.gates("next");
  await run.approve({ approved: true });
  for (const event of ["opened", "closed"]) {
    (
      await until(() => callsOf(run.id).find((call: any) => call.event === event && call.gate.step === "slow/gate"))
    ).release();
  }
  expect((await run.result()).status).toBe("succeeded");
});
