// @module-tag temporal
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createClient } from "perdure/client";
import { backtest as backtestSaved } from "perdure/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { lines, useEndpoint } from "../agents/endpoint.js";
import { perdure } from "../cli/perdure.js";
import { callsOf, compute } from "../engine/fixtures/probe.js";
import { outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { backtestsOn } from "./past-runs.js";
import * as code from "./workflows.js";

const model = await useEndpoint();
const oldCode = join(import.meta.dirname, "workflows.ts");
const temporal = temporalHost(oldCode);
const { address, taskQueue, home } = temporal;
const backtest = backtestsOn(temporal);
const client = createClient({ address, taskQueue, home });
const folder = mkdtempSync(join(tmpdir(), "perdure-backtest-"));
afterAll(async () => {
  await client.close();
  rmSync(folder, { recursive: true });
  expect(code.world().touched).toBe(0);
});

type Started = Awaited<ReturnType<typeof temporal.start>>;
async function ran(workflow: string, input?: unknown, operate?: (run: Started) => Promise<unknown>, options?: object) {
  const run = await temporal.start(workflow, input, options);
  await operate?.(run);
  await run.result().catch(() => {});
  return run.id;
}
const atGate = (act: (run: Started) => Promise<unknown>) => (run: Started) => run.gates("review").then(() => act(run));

const oldRuns = {
  paid: () => ran("invoice", { cents: 1999 }),
  free: () => ran("invoice", { cents: 0 }),
  declined: () => ran("invoice", { cents: 500, fails: true }),
  stamped: () => ran("stamped"),
  defaulted: () => ran("defaulted", {}),
  consulted: () => ran("consulted"),
  misspelt: () => ran("invoyse"),
  rejected: () =>
    ran(
      "review",
      {},
      atGate((run) => run.approve({ approved: false, who: "ann" })),
    ),
  cancelled: () =>
    ran(
      "review",
      {},
      atGate((run) => run.cancel()),
    ),
  terminated: () =>
    ran(
      "review",
      {},
      atGate((run) => run.handle.terminate()),
    ),
  late: () => ran("late"),
  rows: () => ran("rows", { text: "🧾".repeat(20_000) }),
  raced: () =>
    ran("raced", {}, async (run) => {
      await run.gates("first/wins/go", "first/loses/s/stuck");
      await run.approve({ approved: true, step: "first/wins/go" });
    }),
  cut: () =>
    ran("cut", {}, async (run) => {
      await run.gates("both/left/go", "both/right/s/ready");
      await run.approve({ approved: true, step: "both/right/s/ready" });
      await until(() => callsOf(run.id).length > 0);
      await run.approve({ approved: true, step: "both/left/go" });
    }),
  capped: () => ran("capped", {}, undefined, { maxTotalCostUsd: 0.006 }),
  delegated: () => ran("delegated"),
  outlasted: () =>
    ran("outlasted", {}, async (run) => {
      await until(() => code.world().release);
      await run.cancel();
      await run.until(({ status }) => status === "cancelling");
      code.world().release?.();
    }),
  async chat() {
    await ran("support", { chat: "c1", text: "I am Ada." });
    const options = { cacheKey: "k", budget: { key: "team", usd: 1 } };
    return ran("support", { chat: "c1", text: "Where is order 7?" }, undefined, options);
  },
};
const past = {} as Record<keyof typeof oldRuns | "retried", string>;

const usage = { input: 0, output: 100 };
/** Looks the orders up, one call at a time, and then answers. Each reply costs $0.0015. */
function answers(text: string, ...orders: number[]) {
  model.play(({ messages }) => {
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    if (turn.length === 1 && turn[0]?.text === "Delegate.")
      return { toolCalls: [{ name: "helper", input: {} }], usage };
    const order = turn[0]?.text.includes("order")
      ? orders[turn.filter(({ role }) => role === "tool").length]
      : undefined;
    return order === undefined ? { text, usage } : { toolCalls: [{ name: "echo", input: { order } }], usage };
  });
}
const forbidModel = () => model.play(() => expect.unreachable("a backtest has called the model"));

describe("a backtest", () => {
  beforeAll(async () => {
    answers("On its way.", 7, 8);
    const entries = Object.entries(oldRuns).map(async ([name, run]) => [name, await run()]);
    Object.assign(past, Object.fromEntries(await Promise.all(entries)));
    past.retried = (await client.result((await client.retry(past.rows)).runId)).run_id;
    await client.result(`${past.rows}/apart`);
    code.world().forbidden = true;
    forbidModel();
  }, 120_000);

  // A run that fails by a mistake in its definition would be the same too.
  test("is given old runs that have ended as they were meant to", async () => {
    const { terminated: _, ...closed } = past;
    const endings = Object.entries(closed).map(async ([name, id]) => {
      const { status, error } = await client.result(id);
      return status === "succeeded" ? [] : [[name, error.code ?? status]];
    });
    expect(Object.fromEntries((await Promise.all(endings)).flat())).toEqual({
      ...{ declined: "declined", delegated: "declined", rejected: "approval_rejected", late: "timeout" },
      ...{ cut: "step_failed", misspelt: "unknown_workflow", cancelled: "cancelled", outlasted: "cancelled" },
      capped: "budget_exceeded",
    });
  });

  test.for([
    ["has succeeded", "paid", code.invoice],
    ["has failed, and undone a step", "declined", code.invoice],
    ["has read the time and random numbers", "stamped", code.stamped],
    ["has the time and a random number as its schemas' defaults", "defaulted", code.defaulted],
    ["was rejected", "rejected", code.review],
    ["was cancelled at a gate", "cancelled", code.review],
    ["was terminated", "terminated", code.review],
    ["has timed out, as its subworkflow did", "late", code.late],
    ["has stored values, a tolerated item, a graph and a detached run", "rows", code.rows],
    ["is a retry", "retried", code.rows],
    ["has undone a race's loser", "raced", code.raced],
    ["had a call cut short by another branch's failure", "cut", code.cut],
    ["was cancelled during a call that then succeeded", "outlasted", code.outlasted],
    ["has skipped items at its cap", "capped", code.capped],
    ["has undone what an agent's workflow did", "delegated", code.delegated],
    ["has an agent with tools in a thread", "chat", code.support],
  ] as const)("of unchanged code is the same for a run that %s", async ([, name, workflow]) => {
    const verdict = await backtest.one(workflow, past[name]);
    expect(verdict).toEqual({ run_id: past[name], workflow_id: workflow.id, verdict: "same" });
    expect(model.requests).toEqual([]);
  });

  test("is the same for a run whose workflow never existed", async () => {
    expect((await backtest.one(code.invoice, past.misspelt)).verdict).toBe("same");
  });

  test("reads a detached run as a run of its own", async () => {
    expect((await backtest.one(code.rows, `${past.rows}/apart`)).verdict).toBe("same");
  });

  test("sees that no two draws of a run were the same, and that time had passed", async () => {
    const { stamp, thrice, each } = outputOf(await client.result(past.stamped));
    const numbers = [...stamp.dice, thrice.number, ...each.map(({ again }: any) => again)];
    expect(new Set(numbers).size).toBe(5);
    expect(thrice.now).toBeGreaterThan(stamp.at.getTime());
  });

  const differs = (step: string, path: string, before: unknown, after: unknown) => ({
    ...{ verdict: "diverged", step, reason: "its input differs" },
    differences: [{ path, before, after }],
  });
  const isNew = (step: string) => ({ verdict: "diverged", step, reason: "the old run has no such step" });
  const broken = compute("broken", () => JSON.parse("{"));

  test.for<[string, keyof typeof past, unknown, object]>([
    ["a tool's input", "paid", code.invoiceWith({ amount: (n) => n / 100 }), differs("charge", "amount", 1999, 19.99)],
    [
      "a compensation's input",
      "declined",
      code.invoiceWith({ refund: 1 }),
      differs("charge/refund", "amount", 500, 501),
    ],
    ["a gate's prompt", "rejected", code.reviewWith("Pay now?"), differs("review", "prompt", "Pay?", "Pay now?")],
    ["a system prompt", "chat", code.supportWith("Be brief."), differs("answer", "system", "Be kind.", "Be brief.")],
    ["a large input", "rows", code.rowsWith("!"), { verdict: "diverged", differences: [{ after: { bytes: 80_004 } }] }],
    ["a new step", "rejected", code.reviewWith("Pay?", [code.call("check")]), isNew("check")],
    ["a new step before a cancellation", "cancelled", code.reviewWith("Pay?", [code.call("check")]), isNew("check")],
    ["a new step in a race's loser", "raced", code.raceWith(code.call("check")), isNew("first/loses/check")],
    ["a mistake in a race's loser", "raced", code.raceWith(broken), { verdict: "changed", step: "first/loses/broken" }],
    [
      "another output",
      "paid",
      code.invoiceWith({ total: "sum" }),
      { verdict: "changed", change: "output", before: { output: { total: 1999 } }, after: { output: { sum: 1999 } } },
    ],
    [
      "a call that is no longer made",
      "paid",
      code.invoiceWith({ send: false }),
      { verdict: "changed", change: "calls", unused_steps: ["send"] },
    ],
    [
      "another status",
      "declined",
      code.invoiceWith({ send: false }),
      { change: "status", after: { status: "succeeded" }, unused_steps: ["send", "charge/refund"] },
    ],
    [
      "a workflow that is gone",
      "paid",
      code.review,
      { verdict: "unreadable", reason: expect.stringMatching(/"invoice"/) },
    ],
  ])("finds %s", async ([, name, workflow, expected]) => {
    expect(await backtest.one(workflow, past[name])).toMatchObject(expected);
    expect(model.requests).toEqual([]);
  });

  test("cannot read a run that is unknown, open or a child, and goes on to the others", async () => {
    const open = await temporal.start("raced-elsewhere");
    await open.handle.terminate();
    const waiting = await temporal.client.workflow.start("invoice", {
      taskQueue: "unserved",
      workflowId: `${open.id}+`,
    });
    const { runs } = await backtest.all(code.invoice, ["nobody", waiting.workflowId, `${past.rows}/plan`, past.paid]);
    await waiting.terminate();
    expect(runs.map(({ verdict, reason }) => reason ?? verdict)).toEqual([
      "there is no such run, or its history has expired",
      "it is still open",
      "it is a child, which is tested only with its root",
      "same",
    ]);
  });

  describe("with live agents", () => {
    const brief = code.supportWith("Be brief.");
    const stored = () => readdirSync(home, { recursive: true }).sort();
    afterAll(forbidModel);

    test("asks in the thread as it was, answers calls in any order from the record, and writes nothing", async () => {
      const [before, thread] = [stored(), await client.threads.get("c1")];
      answers("Shipped.", 8, 7);
      const { runs, cost_usd } = await backtest.all(brief, [past.chat], { maxCostUsd: 1 });
      expect(runs[0]).toMatchObject({ verdict: "changed", change: "output", after: { output: "Shipped." } });
      expect(runs[0]?.agents).toEqual([
        {
          step: "answer",
          before: { status: "succeeded", output: { text: "On its way." }, cost_usd: 0.0045 },
          after: { status: "succeeded", output: { text: "Shipped." }, cost_usd: 0.0045 },
        },
      ]);
      expect(cost_usd).toBe(0.0045);
      expect(lines(model.requests[0])).toEqual([
        "user: I am Ada.",
        "assistant: On its way.",
        "user: Where is order 7?",
      ]);
      expect(model.requests[1]?.messages.at(-1)?.text).toContain('"order":8');
      expect([stored(), await client.threads.get("c1")]).toEqual([before, thread]);
    });

    test("counts a sub-agent that is reused in both of its caller's costs, and not as spent", async () => {
      answers("On its way.");
      const { runs, cost_usd } = await backtest.all(code.consultedWith("Be brief."), [past.consulted], {
        maxCostUsd: 1,
      });
      expect(runs).toMatchObject([{ agents: [{ before: { cost_usd: 0.0045 }, after: { cost_usd: 0.0045 } }] }]);
      expect([model.requests.length, cost_usd]).toEqual([2, 0.003]);
    });

    test("does not ask a step that is unchanged", async () => {
      forbidModel();
      const report = await backtest.all(code.support, [past.chat], { maxCostUsd: 1 });
      expect(report).toMatchObject({ runs: [{ verdict: "same" }], cost_usd: 0 });
    });

    test("ends a run at a call that has no recorded result", async () => {
      answers("Shipped.", 9);
      const verdict = await backtest.one(brief, past.chat, { maxCostUsd: 1 });
      expect(verdict).toMatchObject(differs("answer/echo[0]", "order", 7, 9));
      expect(verdict.agents?.[0]?.after).toEqual({ status: "incomplete", cost_usd: 0.0015 });
    });

    test("keeps all its runs under one cap, which no catch can hide", async () => {
      answers("Shipped.");
      const catching = code.supportWith("Be brief.", { catch: { steps: [compute("sorry", () => ({ text: "" }))] } });
      const { runs, cost_usd } = await backtest.all(catching, Array(6).fill(past.chat), { maxCostUsd: 0.008 });
      expect(runs.map(({ verdict }) => verdict)).toContain("changed");
      expect(model.requests.length).toBeLessThan(6);
      expect(cost_usd).toBeLessThanOrEqual(0.008);
      expect(runs.find(({ verdict }) => verdict === "diverged")?.reason).toContain("cap");
    });

    test("asks nothing more once it is interrupted, and gives the run no verdict", async () => {
      const interruption = new AbortController();
      model.play(() => {
        interruption.abort();
        return { toolCalls: [{ name: "echo", input: { order: 7 } }], usage };
      });
      const { runs } = await backtest.all(brief, [past.chat], { maxCostUsd: 1, signal: interruption.signal });
      expect([runs, model.requests.length]).toEqual([[], 1]);
    });

    test("never starts a coding agent", async () => {
      const coding = code.supportWith("Be brief.", {
        adapter: "claude-code",
        tools: undefined,
        thread: undefined,
        maxOutputTokens: undefined,
      });
      const verdict = await backtest.one(coding, past.chat, { maxCostUsd: 1 });
      expect(verdict).toMatchObject({ verdict: "diverged", reason: expect.stringContaining("coding agent") });
    });
  });

  describe("from the command line", () => {
    const project = {
      cwd: folder,
      env: { TEMPORAL_ADDRESS: address, PERDURE_TASK_QUEUE: taskQueue, PERDURE_HOME: home },
    };
    const command = (...args: string[]) => perdure(["backtest", ...args], project);

    test("groups the runs by cause, outlives a promise that is left rejected, and exits with 1", async () => {
      const newCode = join(folder, "new.ts");
      const amount = `(cents: number) => (Promise.reject(new Error("stray")), cents / 100)`;
      const made = `invoiceWith({ amount: ${amount}, total: "sum" })`;
      writeFileSync(newCode, `import { invoiceWith } from ${JSON.stringify(oldCode)};\nexport default ${made};\n`);
      await until(
        async () => (await client.list({ workflow: "invoice" })).runs.filter((run) => run.ended_at).length === 3,
      );
      const { code: exit, stdout, stderr } = await command(newCode, "--workflow", "invoice", "--last", "200");
      expect([exit, stderr]).toEqual([1, expect.not.stringContaining("error")]);
      expect(stderr.match(/left a promise rejected.*stray/g)).toHaveLength(1);
      expect(
        stdout
          .replace(/invoice-[\w-]+/g, "ID")
          .replace("500 → 5 ", "1999 → 19.99 ")
          .split("\n"),
      ).toEqual([
        "3 runs: 1 with another output, 2 diverge",
        "  2 at `charge`: its input differs   amount: 1999 → 19.99   (ID, ID)",
        "  1 changed: the output differs   total: 0 → (absent), sum: (absent) → 0   (ID)",
        "",
      ]);
    });

    test("saves runs, with their children and stored values, for a test that has no server", async () => {
      const ids = [past.rows, past.chat, past.raced];
      const {
        code: exit,
        stdout,
        stderr,
      } = await command(oldCode, ...ids.flatMap((id) => ["--run", id]), "--save", "saved", "--json");
      expect([exit, stderr]).toEqual([0, expect.stringMatching(/Saved 3 runs .* real data/)]);
      expect(JSON.parse(stdout).runs).toMatchObject(ids.map((run_id) => ({ run_id, verdict: "same" })));

      const histories = join(folder, "saved");
      const { runs } = await backtestSaved({
        histories,
        workflows: [code.rows, code.raced, code.supportWith("Be brief.")],
      });
      expect(Object.fromEntries(runs.map(({ workflow_id, verdict }) => [workflow_id, verdict]))).toEqual({
        rows: "same",
        raced: "same",
        support: "diverged",
      });
    });

    test.for([
      [["--live-agents"], "--live-agents needs a cap"],
      [["--run", "a", "--workflow", "invoice"], "not both"],
      [["--run", "a", "--save", oldCode], "--save needs a folder"],
      [["--workflow", "invoyce"], "there is nothing to test"],
    ] as const)("refuses with 2: %#", async ([args, why]) => {
      expect(await command(oldCode, ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(why) });
    });
  });
});
