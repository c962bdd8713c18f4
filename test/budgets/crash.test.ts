// @module-tag temporal
import { createClient } from "perdure/client";
import { expect, test } from "vitest";
import { CLAUDE_PRICE, useEndpoint } from "../agents/endpoint.js";
import { temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { inTurn } from "./workflows.js";

const model = await useEndpoint();
const server = temporalServer();
// The runs that lose a call outnumber these slots, and all settle at once, with a ledger that needs a slot too.
const options = { maxConcurrentWorkflowTaskExecutions: 8 };
const startWorker = () => startWorkerProcess(server, new URL("./workflows.ts", import.meta.url).pathname, { options });

test("100 runs at once under one key, through a kill, are billed between 80% and 100% of it", async () => {
  const budget = { key: server.taskQueue, usd: 1.5 };
  let killed = false;
  model.play(async ({ index }) => {
    if (index >= 40) await until(() => killed);
    return { text: "Well.", usage: { output: 900 } };
  });
  const workers = await Promise.all([startWorker(), startWorker()]);
  const client = createClient({ address: server.address, taskQueue: server.taskQueue, home: server.home });
  try {
    // Every tenth run has a cap of its own too, and so two reservations for each call.
    const runs = await Promise.all(
      Array.from({ length: 100 }, (_, n) =>
        server.start(inTurn, null, { budget, maxTotalCostUsd: n % 10 ? undefined : 1 }),
      ),
    );
    await until(() => model.requests.length >= 60);
    await workers[0].kill();
    killed = true;

    const ended = await Promise.all(runs.map((run) => run.result()));
    expect(new Set(ended.map(({ status }) => status))).toEqual(new Set(["budget_exceeded"]));
    expect(ended.some(({ logs }) => logs.some(({ message }) => message.includes("lost with its worker")))).toBe(true);
    const bill = model.bill(CLAUDE_PRICE);
    expect(bill).toBeLessThanOrEqual(budget.usd);
    expect(bill).toBeGreaterThanOrEqual(0.8 * budget.usd);

    await workers[1].kill();
    const { spent_usd } = await client.budgets.get(budget.key);
    expect(spent_usd).toBeGreaterThanOrEqual(bill);
    expect(spent_usd).toBeLessThanOrEqual(budget.usd);
    // A call that was lost between its two settlements has its real cost in its run, and its worst case in the key.
    const reported = ended.reduce((sum, { metadata }) => sum + (metadata.cost_usd ?? 0), 0);
    expect(reported).toBeGreaterThanOrEqual(bill);
    expect(reported).toBeLessThanOrEqual(spent_usd + 1e-9);
  } finally {
    await Promise.all([client.close(), ...workers.map((worker) => worker.kill())]);
  }
}, 240_000);
