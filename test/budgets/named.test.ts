import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { testRun, testThreads } from "perdure/testing";
import { afterAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { budgetFolder, budgetOwnerId, budgetTotals } from "../../dist/storage/budget-totals.js";
import { openStorage } from "../../dist/storage/index.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { collectGarbage } from "../../dist/worker/gc/index.js";
import { agent, CLAUDE_PRICE, LOCAL, runSteps, useEndpoint } from "../agents/endpoint.js";
import { history, isSummarizer } from "../compaction/support.js";
import { describeHosts, inProcessHost, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { atOnce, detaching, inTurn, once } from "./workflows.js";

const model = await useEndpoint();
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);

/** Each reply costs about $0.009 of the $0.015 that it reserves. */
const reply = () => ({ text: "Well.", usage: { output: 600 } });
const bill = () => model.bill(CLAUDE_PRICE);
const newKey = () => `o'Brien/../ "é" \ud83d ${randomUUID()}`;

describeHosts({ hosts: [inProcessHost({ config: { storage: memoryStorage() } }), temporal] }, (host) => {
  test("runs with one key stop at its cap together, and each is held to its own usd", async () => {
    model.play(reply);
    const budget = { key: newKey(), usd: 0.1 };
    // Half of them have a cap of their own, and would ask at that one.
    const own = (n: number) => (n % 2 ? { maxTotalCostUsd: 1, onCap: { ask: [] } } : {});
    const ended = await Promise.all([0, 1, 2, 3].map((n) => host.run(inTurn, null, { budget, ...own(n) })));
    for (const { status, error } of ended) {
      expect(status).toBe("budget_exceeded");
      expect(error.message).toContain(`budget ${JSON.stringify(budget.key)}: spend $`);
      expect(error.message).toMatch(/cap \$0.1. It never resets.$/);
    }
    expect(bill()).toBeLessThanOrEqual(0.1);
    expect(bill()).toBeGreaterThan(0.09);
    expect(ended.reduce((sum, { metadata }) => sum + (metadata.cost_usd ?? 0), 0)).toBeCloseTo(bill(), 9);

    expect((await host.run(once, null, { budget: { ...budget, usd: 0.2 } })).status).toBe("succeeded");
    expect((await host.run(once, null, { budget })).status).toBe("budget_exceeded");
    expect((await host.run(once, null, { budget: { ...budget, key: newKey() } })).status).toBe("succeeded");
  });

  test("a run's own cap holds beside a larger budget", async () => {
    model.play(reply);
    const { error } = await host.run(atOnce, 9, { budget: { key: newKey(), usd: 5 }, maxTotalCostUsd: 0.03 });
    expect(error.message).toContain("run spend");
    expect(bill()).toBeLessThanOrEqual(0.03);
  });
});

describe("in process", () => {
  const options = (usd: number) => ({ budget: { key: "acme", usd }, config: { storage: memoryStorage() } });

  test("a model with no price is refused before anything is sent", async () => {
    model.play([]);
    expect((await runSteps([agent({ adapter: LOCAL })], options(1))).error.code).toBe("price_unknown");
  });

  test("a coding agent's turns count, and none begins at the cap", async () => {
    let turns = 0;
    const agents = {
      spawn: async () => "session",
      sendPromptAndWait: async () => void turns++,
      resolveByLabel: () => undefined,
      readFinalMessage: async () => "Done.",
      readCostUsd: async () => turns * 0.6,
    };
    const given = { ...options(1), agents };
    const statuses = [];
    for (const _ of [1, 2, 3]) {
      turns = 0;
      statuses.push((await runSteps([agent({ adapter: "coder" })], given)).status);
    }
    expect([statuses, turns]).toEqual([["succeeded", "succeeded", "budget_exceeded"], 0]);
  });

  test("summaries and sub-agents count", async () => {
    const given = options(5);
    model.play((request) =>
      request.tools.length > 0 && request.messages.at(-1)?.role !== "tool"
        ? { toolCalls: [{ name: "once", input: {} }] }
        : "Well.",
    );
    const lead = agent({
      messages: () => history(10),
      compact: { atTokens: 1_500 },
      tools: [{ workflow: { ...once, inputSchema: z.object({}) } }],
    } as any);
    expect((await runSteps([lead], given)).status).toBe("succeeded");
    expect(model.requests.filter(isSummarizer)).not.toEqual([]);
    expect(
      model.requests.filter(({ maxOutputTokens, prompt }) => maxOutputTokens === 1_000 && prompt === "Go."),
    ).toHaveLength(1);
    const { error } = await runSteps([agent()], { ...given, budget: { ...given.budget, usd: 0 } });
    expect(error.data?.spent_usd).toBeCloseTo(bill(), 9);
  });

  test("virtual time crosses a period, and runs that share their threads share a budget", async () => {
    const ask = agent({ maxOutputTokens: 1_000 });
    const workflow = (ms: number): any => ({
      id: "twice",
      steps: [ask, { kind: "sleep", id: "wait", durationMs: ms }, { ...ask, id: "again" }],
    });
    const given = {
      model: () => ({ text: "Well.", usage: { output: 1_000 } }),
      budget: { key: "acme", usd: 0.0155, per: "day" },
      now: new Date("2027-03-01T23:00Z"),
    } as const;
    const early = await testRun(workflow(3_599_000), given);
    expect(early.error?.message).toContain("It resets at 2027-03-02T00:00:00.000Z.");
    expect(early.error?.data).toMatchObject({ key: "acme", resets_at: "2027-03-02T00:00:00.000Z" });
    const threads = testThreads();
    expect((await testRun(workflow(3_600_000), { ...given, threads })).error).toBeUndefined();
    const next = await testRun(workflow(0), { ...given, threads, now: new Date("2027-03-02T12:00Z") });
    expect([next.error?.code, next.requests]).toEqual(["budget_exceeded", []]);
  });
});

describe("the owner of a key", { tags: ["temporal"] }, () => {
  const { address, taskQueue, home, client: raw } = temporal;
  const client = createClient({ address, taskQueue, home });
  afterAll(client.close);
  const storage = openStorage({ home });
  const { namespace } = raw.options;
  const ownerOf = (key: string) => raw.workflow.getHandle(budgetOwnerId(key));
  const post = (key: string, ...entries: object[]) =>
    ownerOf(key).executeUpdate("perdure.ledger.post", { args: [entries] });

  async function spendOnce(per?: string) {
    model.play(reply);
    const budget = { key: newKey(), usd: 0.05, per };
    expect((await temporal.run(once, null, { budget })).status).toBe("succeeded");
    return budget;
  }

  async function forget(key: string) {
    const { runId } = await ownerOf(key).describe();
    const workflowExecution = { workflowId: budgetOwnerId(key), runId };
    await raw.workflowService.deleteWorkflowExecution({ namespace, workflowExecution });
    await until(() =>
      ownerOf(key)
        .describe()
        .then(
          () => false,
          () => true,
        ),
    );
  }

  test("closes when it is idle, and its total outlasts its history and a gc", async () => {
    const { key, ...rest } = await spendOnce("month");
    const now = new Date();
    const resets_at = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1)).toISOString();
    const total = { spent_usd: expect.closeTo(bill(), 9), resets_at };
    expect(await client.budgets.get(key)).toEqual(total);
    await ownerOf(key).result();
    await forget(key);
    const service = { ...raw.workflowService, listWorkflowExecutions: async () => ({ executions: [] }) };
    await collectGarbage({
      storage,
      service: Object.setPrototypeOf(service, raw.workflowService),
      namespace,
      minAgeMs: 0,
    });
    expect(await client.budgets.get(key)).toEqual(total);
    expect((await temporal.run(inTurn, null, { budget: { key, ...rest } })).status).toBe("budget_exceeded");
    expect(bill()).toBeLessThanOrEqual(0.05);
  });

  test("is rebuilt with its reservations when it has continued as new and is then terminated", async () => {
    const budget = await spendOnce();
    const { key } = budget;
    const { runId } = await ownerOf(key).describe();
    await post(key, { type: "reserve", id: "elsewhere", most: 1e6, least: 1e6, forMs: 3_600_000, cap: 5e7 });
    while ((await ownerOf(key).describe()).runId === runId)
      await Promise.all(Array.from({ length: 9 }, () => post(key).catch(() => {})));
    await temporal.run(once, null, { budget });
    await ownerOf(key).terminate();
    expect(await client.budgets.get(key)).toEqual({ spent_usd: expect.closeTo(bill(), 9) });
    await temporal.run(once, null, { budget });
    expect(await post(key, { type: "settle", id: "elsewhere" })).toEqual([{ type: "settled", cost: 1e6 }]);
    expect((await client.budgets.get(key)).spent_usd).toBeCloseTo(bill() + 0.001, 9);
  });

  test("refuses calls when it was terminated and its history is gone", async () => {
    const budget = await spendOnce();
    await ownerOf(budget.key).terminate();
    await forget(budget.key);
    const { status, error } = await temporal.run(once, null, { budget });
    expect([status, model.requests.length]).toEqual(["budget_exceeded", 1]);
    expect(error.message).toContain("is not known, since its workflow was terminated and its history is gone");
    await expect(client.budgets.get(budget.key)).rejects.toMatchObject({ code: "budget_unreachable" });
  });

  test("a call that is cancelled while it waits for the key costs its run's own cap nothing", async () => {
    const budget = await spendOnce();
    await post(budget.key, { type: "reserve", id: "elsewhere", most: 4e7, least: 4e7, forMs: 3_600_000, cap: 5e7 });
    const accepted = async () =>
      (await ownerOf(budget.key).fetchHistory()).events?.filter(
        (event) => event.workflowExecutionUpdateAcceptedEventAttributes,
      ).length ?? 0;
    const before = await accepted();
    const run = await temporal.start(once, null, { budget, maxTotalCostUsd: 1 });
    await until(async () => (await accepted()) > before);
    await run.cancel();
    expect(await run.result()).toMatchObject({ status: "cancelled", metadata: { cost_usd: 0 } });
    await post(budget.key, { type: "settle", id: "elsewhere", cost: 0 });
  });

  test("holds a detached run, after the run that started it has ended", async () => {
    model.play(reply);
    const budget = { key: newKey(), usd: 0.03 };
    const { runId } = (await temporal.run(detaching, null, { budget })).outputs.result;
    expect((await client.result(runId)).error?.data).toMatchObject({ key: budget.key });
    expect((await client.budgets.get(budget.key)).spent_usd).toBeCloseTo(bill(), 9);
  });

  test("refuses a malformed entry, and goes on", async () => {
    const { key } = await spendOnce();
    for (const entry of [
      { type: "check", per: "week" },
      { type: "check", cap: "1" },
      { type: "settle", id: "a", cost: -5 },
    ])
      await expect(post(key, entry)).rejects.toMatchObject({ cause: { message: expect.stringContaining("is wrong") } });
    expect((await client.budgets.get(key)).spent_usd).toBeCloseTo(bill(), 9);
  });

  test("an unused key has spent nothing, and a wrong argument or a damaged total is named", async () => {
    expect(await client.budgets.get("unused")).toEqual({ spent_usd: 0 });
    await expect(client.budgets.get(7 as any)).rejects.toThrow("the budget's key");
    await expect(client.budgets.get("a", { per: "week" as any })).rejects.toThrow('"hour", "day", "month"');
    await budgetTotals.put(storage, budgetFolder(namespace, "damaged"), { epoch: 1, serial: 0 }, { state: {} as any });
    await expect(client.budgets.get("damaged")).rejects.toMatchObject({ code: "storage_damaged" });
  });
});
