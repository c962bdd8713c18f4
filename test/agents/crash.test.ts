// @module-tag temporal
import { expect, test } from "vitest";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { CLAUDE_PRICE, lines, useEndpoint } from "./endpoint.js";
import { spendCollecting, worker } from "./workflows.js";

const model = await useEndpoint();
const server = temporalServer();
const startWorker = () => startWorkerProcess(server, new URL("./workflows.ts", import.meta.url).pathname);

// One kill serves both runs, since noticing it takes ten seconds.
test("a killed worker costs a turn only the call in flight, and a capped map stays under its cap", async () => {
  let killed = false;
  let held = 0;
  let release = () => {};
  const dead = new Promise<void>((resolve) => {
    release = resolve;
  });
  const ofTurn = () => model.requests.filter(({ tools }) => tools.length > 0);
  model.play(async ({ tools, messages, index }) => {
    const round = (messages.length - 1) / 2;
    if (!killed && (tools.length > 0 ? round === 2 : index > 15)) {
      held++;
      await dead;
    }
    if (tools.length > 0)
      return {
        ...(round < 4 ? { toolCalls: [{ name: "math_double", input: { n: round } }] } : { text: "Done." }),
        usage: { input: 0, output: 0 },
      };
    // The calls that are lost were billed in full.
    return { text: round > 0 ? '{"n":1}' : "Well.", usage: { output: index > 15 && index < 40 ? 1_000 : 600 } };
  });

  const first = await startWorker();
  const turn = await server.start(worker);
  await until(() => ofTurn().length === 3);
  const map = await server.start(spendCollecting, 200, { maxTotalCostUsd: 1 });
  await until(() => held > 10);
  await first.kill();
  killed = true;
  release();

  const second = await startWorker();
  try {
    expect(outputOf(await turn.result()).text).toBe("Done.");
    expect(ofTurn().map(({ messages }) => (messages.length - 1) / 2)).toEqual([0, 1, 2, 2, 3, 4]);
    expect(lines(ofTurn().at(-1))?.filter((line) => line.startsWith("tool"))).toEqual(
      [0, 2, 4, 6].map((n) => `tool: {"n":${n}}`),
    );

    const envelope = await map.result();
    expect(envelope.status).toBe("budget_exceeded");
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(1);
    expect(envelope.metadata.cost_usd).toBeGreaterThan(0.95);
    expect(envelope.metadata.cost_usd).toBeLessThanOrEqual(1);
    expect(first.output() + second.output()).not.toContain(model.env.ANTHROPIC_API_KEY);
  } finally {
    await second.kill();
  }
}, 180_000);
