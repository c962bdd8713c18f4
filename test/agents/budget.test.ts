import { randomUUID } from "node:crypto";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Ledger, newLedger } from "../../dist/contracts/agents/ledger.js";
import { continued } from "../checkpoints/fill.js";
import { describeHosts, inProcessHost, outputOf, temporalHost, temporalRun } from "../support/hosts.js";
import { until } from "../support/until.js";
import { ask, CLAUDE_PRICE, GPT, useEndpoint } from "./endpoint.js";
import { spendAroundGate, spendCollecting, spendStopping, worker } from "./workflows.js";

const model = await useEndpoint();
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);

/** Each reply costs about $0.009 of the $0.015 that it reserves. A first one is never JSON. */
const spend = ({ messages }: any) => ({ text: messages.length > 1 ? '{"n":1}' : "Well.", usage: { output: 600 } });

function expectBillNear(cap: number) {
  expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(cap);
  expect(model.bill(CLAUDE_PRICE)).toBeGreaterThanOrEqual(0.8 * cap);
}

describeHosts({ hosts: [inProcessHost(), temporal] }, (host) => {
  test("200 agents at once stop at the cap, and collect does not swallow that", { tags: ["slow"] }, async () => {
    model.play(spend);
    const envelope = await host.run(spendCollecting, 200, { maxTotalCostUsd: 1 });
    expect(envelope).toMatchObject({ status: "budget_exceeded", error: { code: "budget_exceeded" } });
    expect(envelope.outputs).toEqual({});
    expect(envelope.error.message).toMatch(/budget_exceeded — run spend \$[\d.]+ \+ reservation \$[\d.]+ > cap \$1$/);
    expectBillNear(1);
    expect(envelope.metadata.cost_usd).toBeLessThanOrEqual(1);
    expect(envelope.metadata.cost_usd).toBeGreaterThanOrEqual(model.bill(CLAUDE_PRICE) - 1e-9);
  });

  test('under onBudget: "stop" what was paid for is kept, and the report is written', async () => {
    model.play(spend);
    const envelope = await host.run(spendStopping, 40, { maxTotalCostUsd: 0.2 });
    expect(envelope.status).toBe("budget_exceeded");
    const { succeeded, skipped, failed } = envelope.outputs.result;
    expect([succeeded + skipped, failed]).toEqual([40, 0]);
    expect(succeeded).toBeGreaterThan(8);
    expectBillNear(0.2);
  });

  test("calls whose worst cases do not fit together wait their turn, and none is cut short", async () => {
    model.play(({ messages }) => (messages.length > 1 ? '{"n":1}' : "Well."));
    const envelope = await host.run(spendCollecting, 12, { maxTotalCostUsd: 0.06 });
    expect(outputOf(envelope)).toMatchObject({ succeeded: 12 });
    expect(new Set(model.requests.map(({ maxOutputTokens }) => maxOutputTokens))).toEqual(new Set([1_000]));
    expect(envelope.metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);
  });

  test("a cancelled call is charged its whole reservation", async () => {
    model.play(() => new Promise(() => {}));
    const run = await host.start(worker, null, { maxTotalCostUsd: 1 });
    await until(() => model.requests.length);
    await run.cancel();
    const envelope = await run.result();
    expect(envelope.status).toBe("cancelled");
    expect(envelope.metadata.cost_usd).toBeGreaterThan((8_192 * 15) / 1e6);
  });
});

test("a lone call's output limit is lowered to fit, and a cap of 0 sends nothing", async () => {
  model.play(() => ({ text: "Endless. ".repeat(9_999) }));
  expect((await ask({}, { maxTotalCostUsd: 0.01 })).status).toBe("budget_exceeded");
  expect(model.requests[0]?.maxOutputTokens).toBeLessThan(667);
  expectBillNear(0.01);

  model.play([]);
  expect((await ask({}, { maxTotalCostUsd: 0 })).error.message).toContain("run spend $0.00 >= cap $0");
  expect(model.requests).toEqual([]);
});

test("a reply that the budget cut short is not generated again at the same limit", async () => {
  model.play(() => ({ text: "x", stop: "max_tokens", usage: { output: 1 } }));
  expect((await ask({ adapter: GPT }, { maxTotalCostUsd: 0.01 })).status).toBe("budget_exceeded");
  const limits = model.requests.map(({ maxOutputTokens }) => maxOutputTokens as number);
  expect(limits).toEqual([...new Set(limits)].sort((a, b) => a - b));
});

test("broken streams are charged in full, so retries cannot pass the cap; an error reply is free", async () => {
  model.play(({ index }) =>
    index % 2 === 0 ? { status: 500 } : { text: "x", usage: { output: 1_000 }, breaks: "reset" },
  );
  const retry = { maxAttempts: 99, initialMs: 0 };
  expect((await ask({ maxOutputTokens: 1_000, retry }, { maxTotalCostUsd: 0.1 })).status).toBe("budget_exceeded");
  expectBillNear(0.1);
});

test("a PDF's pages count in the reservation, compressed or not", async () => {
  const pages = (n: number) => "<</Type/Page/Parent 1 0 R>>".repeat(n);
  const packed = [Buffer.from("%PDF-1.5 <</Type/ObjStm>>stream\n"), deflateSync(pages(20)), Buffer.from("\nendstream")];
  const statusWith = async (data: Uint8Array) =>
    (await ask({ files: () => [{ mediaType: "application/pdf", data }] }, { maxTotalCostUsd: 0.2 })).status;
  model.play(() => "Read.");
  expect(await statusWith(Buffer.from(pages(2)))).toBe("succeeded");
  expect(await statusWith(Buffer.from(pages(20)))).toBe("budget_exceeded");
  expect(await statusWith(Buffer.concat(packed))).toBe("budget_exceeded");
});

test("whatever is posted, repeated or restored, spent and reserved never pass the cap", () => {
  const id = fc.constantFrom(..."abcdefgh");
  const move = fc.record({
    id,
    most: fc.nat(60),
    share: fc.nat(10),
    kind: fc.constantFrom("reserve", "settle", "lose", "wait"),
  });
  fc.assert(
    fc.property(fc.array(move, { maxLength: 60 }), (moves) => {
      let [state, now] = [newLedger(100), 0];
      for (const { id, most, share, kind } of moves) {
        const ledger = new Ledger(state);
        const held = new Map(state.open).get(id)?.amount ?? 0;
        const cost = kind === "settle" ? Math.floor((held * share) / 10) : undefined;
        now += kind === "wait" ? most : 0;
        const entry =
          kind === "reserve" ? { type: kind, id, most, least: most >> 1, forMs: 100 } : { type: "settle", id, cost };
        const [result, repeated] = ledger.post([entry, entry] as any, now);
        state = JSON.parse(JSON.stringify(ledger.state));
        expect(repeated).toEqual(result);
        expect(state.open.reduce((sum, [, { amount }]) => sum + amount, state.spent)).toBeLessThanOrEqual(100);
        if (result?.type === "wait") expect(state.open).not.toEqual([]);
        if (result?.type === "exceeded") expect(state.open).toEqual([]);
      }
    }),
    { seed: 3, numRuns: 200 },
  );
});

describe("the ledger on Temporal", { tags: ["temporal"] }, () => {
  const { client } = temporal;
  async function parkedRun() {
    model.play(spend);
    const run = await temporal.start(spendAroundGate, null, { maxTotalCostUsd: 0.04 });
    await run.gates("pause");
    const [child] = (await run.handle.describe()).raw.pendingChildren ?? [];
    const ledger = client.workflow.getHandle(child?.workflowId as string);
    const closed = () =>
      until(
        () => ledger.describe(),
        ({ status }) => status.name !== "RUNNING",
      );
    return { run, ledger, closed };
  }

  test("keeps its sums when it continues as new, and ends with its run", async () => {
    const { run, ledger, closed } = await parkedRun();
    const { runId } = await ledger.describe();
    while ((await ledger.describe()).runId === runId) {
      const post = () => ledger.executeUpdate("perdure.ledger.post", { args: [[]] }).catch(() => {});
      await Promise.all(Array.from({ length: 9 }, post));
    }
    await run.approve({ approved: true });
    expect((await run.result()).status).toBe("budget_exceeded");
    expectBillNear(0.04);
    await closed();
  });

  test("outlives its root's histories with its reservations, and still ends with its run", async () => {
    const { run, ledger, closed } = await parkedRun();
    const post = (entry: object) => ledger.executeUpdate("perdure.ledger.post", { args: [[entry]] });
    await post({ type: "reserve", id: "elsewhere", most: 1_000, least: 1_000, forMs: 3_600_000 });
    await continued(client, run.id);
    const { runId } = await ledger.describe();
    await continued(client, run.id);
    expect(await ledger.describe()).toMatchObject({ runId, status: { name: "RUNNING" } });
    expect(await post({ type: "settle", id: "elsewhere" })).toEqual([{ type: "settled", cost: 1_000 }]);
    await run.approve({ approved: true });
    const { status, metadata } = await run.result();
    expect(status).toBe("budget_exceeded");
    expect(metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);
    expectBillNear(0.04);
    await closed();
  });

  test("a ledger that is terminated near the cap, twice, is followed by one that knows what was spent and reserved", async () => {
    const ledgerOf = async (run: { id: string }) => {
      const { pendingChildren } = (await client.workflow.getHandle(run.id).describe()).raw;
      return pendingChildren?.find(({ workflowTypeName }) => workflowTypeName === "perdure.ledger");
    };
    const held: (() => void)[] = [];
    // From the eighth on, replies wait, so that each ledger dies with reservations open and spend unreported.
    let holding = true;
    model.play(async (request: any) => {
      if (holding && request.index >= 7) await new Promise<void>((resolve) => held.push(resolve));
      return spend(request);
    });
    const run = await temporal.start(spendCollecting, 60, { maxTotalCostUsd: 0.15 });
    let last: string | null | undefined;
    for (const round of [1, 2]) {
      await until(() => held.length);
      const ledger = await until(
        () => ledgerOf(run),
        (found) => found && found.runId !== last,
      );
      last = ledger.runId;
      await client.workflow.getHandle(ledger.workflowId as string).terminate();
      holding = round === 1;
      for (const release of held.splice(0)) release();
    }
    expect((await run.result()).status).toBe("budget_exceeded");
    expectBillNear(0.15);
  });

  test("a ledger that has gone without trace counts as spent", async () => {
    const { run, ledger, closed } = await parkedRun();
    const calls = model.requests.length;
    await ledger.terminate();
    await closed();
    // This is what a worker sends when it finds no history of the ledger.
    await run.handle.signal("perdure.ledger.open");
    await run.until(({ logs }) => logs.some(({ message }) => message.includes("the whole cap counts as spent")));
    await run.approve({ approved: true });
    expect((await run.result()).status).toBe("budget_exceeded");
    expect(model.requests).toHaveLength(calls);
  });

  // The second task is the one that starts the ledger, so a reset to it brings back the request for that.
  test.each([1, 2])(
    "a run that has closed, and is reset to its task %i, does not spend its cap again",
    async (task) => {
      const { run, closed } = await parkedRun();
      await run.approve({ approved: true });
      await run.result();
      await closed();
      const { events } = await run.handle.fetchHistory();
      await client.workflowService.resetWorkflowExecution({
        namespace: client.options.namespace,
        workflowExecution: { workflowId: run.id },
        workflowTaskFinishEventId: events?.filter((event) => event.workflowTaskCompletedEventAttributes)[task - 1]
          ?.eventId,
        requestId: randomUUID(),
        reason: "a test",
      });
      const again = temporalRun(client.workflow.getHandle(run.id));
      expect((await again.until(({ status }) => status !== "running")).status).toBe("budget_exceeded");
      expectBillNear(0.04);
    },
  );

  test.each(["terminated", "open"])("still holds the cap when a run that is %s is reset", async (state) => {
    const { run, closed } = await parkedRun();
    const { events } = await run.handle.fetchHistory();
    if (state === "terminated") {
      await run.handle.terminate();
      await closed();
    }
    await client.workflowService.resetWorkflowExecution({
      namespace: client.options.namespace,
      workflowExecution: { workflowId: run.id },
      workflowTaskFinishEventId: events?.findLast((event) => event.workflowTaskCompletedEventAttributes)?.eventId,
      requestId: randomUUID(),
      reason: "a test",
    });
    const again = temporalRun(client.workflow.getHandle(run.id));
    await again.gates("pause");
    await again.approve({ approved: true });
    expect((await again.result()).status).toBe("budget_exceeded");
    expectBillNear(0.04);
    await closed();
  });
});
