// @module-tag temporal
import { expect, test } from "vitest";
import { CLAUDE_PRICE, useEndpoint } from "../agents/endpoint.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { call, calls, meeting, resultsIn, useLog, workflowsFile } from "./support.js";
import { lead } from "./workflows.js";

const model = await useEndpoint();
const server = temporalServer();
const log = useLog();

test("five sub-agents overlap, one waits at a gate, and a killed worker repeats no finished call", async () => {
  const topics = ["a", "b", "c", "d", "e"];
  const allThere = meeting(5);
  const afterKill = meeting(3);
  const usage = { output: 500 };
  // When the worker dies, "a" is at its gate, "b" and "c" have finished, and "d" and "e" wait for their second reply.
  model.play(async (request) => {
    const { prompt, messages } = request;
    if (prompt === "Lead." && messages.length > 1) return { text: resultsIn(request).join(), usage };
    if (prompt === "Lead.") return { ...calls(...topics.map((topic): any => ["researcher", { topic }])), usage };
    await allThere();
    if (messages.length === 1) return { ...call(prompt === "a" ? "publish" : "look", { what: prompt }), usage };
    if (prompt > "c") await afterKill();
    return { text: `On ${prompt}`, usage };
  });
  const requestsOf = (topic: string) => model.requests.filter(({ prompt }) => prompt === topic).length;

  const first = await startWorkerProcess(server, workflowsFile);
  const run = await server.start(lead, null, { maxTotalCostUsd: 0.25 });
  const step = "lead/researcher[0]/work/publish[0]";
  try {
    await run.gates(step);
    await run.until(({ steps }) => steps.filter(({ status }) => status === "succeeded").length === 2);
    await until(() => requestsOf("d") + requestsOf("e") === 4);
  } finally {
    await first.kill();
  }
  void afterKill();

  const second = await startWorkerProcess(server, workflowsFile);
  try {
    await run.approve({ approved: true, step });
    const envelope = await run.result();
    expect(outputOf(envelope).text).toBe("On a,On b,On c,On d,On e");
    expect(["Lead.", ...topics].map(requestsOf)).toEqual([2, 2, 2, 2, 3, 3]);
    expect(log().sort()).toEqual(["look b", "look c", "look d", "look e", "publish a"]);
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(envelope.metadata.cost_usd as number);
    expect(envelope.metadata.cost_usd).toBeLessThanOrEqual(0.25);

    // These five would read for ever, and the cap of their lead stops them.
    model.play(({ prompt }) => ({
      ...(prompt === "Lead." ? calls(...Array(5).fill(["researcher", { topic: "a" }])) : call("look", { what: "a" })),
      usage: { output: 1_000 },
    }));
    expect((await server.run(lead, null, { maxTotalCostUsd: 0.1 })).status).toBe("budget_exceeded");
    expect(model.requests.length).toBeGreaterThan(3);
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.1);
  } finally {
    await second.kill();
  }
}, 180_000);
