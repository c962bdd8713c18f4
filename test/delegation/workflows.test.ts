import { randomUUID } from "node:crypto";
import { createFileStepCache } from "perdure";
import { createClient } from "perdure/client";
import { afterAll, describe, expect, test } from "vitest";
import { runInProcess } from "../../dist/worker/in-process/run-workflow.js";
import { CLAUDE_PRICE, lines, useEndpoint } from "../agents/endpoint.js";
import { describeHosts, inProcessHost, outputOf, statusesOf, temporalHost, temporalRun } from "../support/hosts.js";
import { call, calls, meeting, resultsIn, useFolder, useLog, workflowsFile } from "./support.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();
const log = useLog();
const temporal = temporalHost(workflowsFile);
const inProcess = inProcessHost({ cache: createFileStepCache("delegation", { dir: useFolder() }) });

const toParis = call("trip", { to: "Paris", on: "2030-05-06T00:00:00Z" });

describeHosts({ hosts: [inProcess, temporal] }, (host) => {
  test("sub-agents overlap, share the run's totals and gates, and their results go back in the order asked", async () => {
    const allThere = meeting(3);
    model.play(async (request) => {
      const { prompt, messages } = request;
      if (prompt === "Lead.") {
        const topics = ["a", "b", "c"].map((topic): [string, object] => ["researcher", { topic }]);
        return messages.length === 1 ? calls(...topics) : resultsIn(request).join();
      }
      await allThere();
      return prompt === "a" && messages.length === 1 ? call("publish", { what: "a" }) : `On ${prompt}`;
    });
    const run = await host.start(workflows.lead);
    const step = "lead/researcher[0]/work/publish[0]";
    await run.until(({ status }) => status === "approval_required");
    await run.gates(step);
    await run.approve({ approved: true, step });
    const envelope = await run.result();
    expect(outputOf(envelope).text).toBe("On a,On b,On c");
    expect(envelope.steps.map(({ id, type }) => `${id} ${type}`)).toContain("lead/researcher[2] subworkflow");
    expect(envelope.metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);
    expect((model.requests[0]!.body as any).tools).toMatchObject([
      { name: "researcher", description: "Researches a topic.", input_schema: { required: ["topic"] } },
    ]);
  });

  test("the model gets a workflow's output or its error, and all that was finished is undone if the run fails", async () => {
    model.play([toParis, call("trip", { to: 7 }), call("trip", { to: "Atlantis" }), "Planned."]);
    const run = await host.start(workflows.travel);
    await run.gates("pay");
    expect(resultsIn(model.requests.at(-1))).toEqual([
      "booked for 2030",
      expect.stringMatching(/^input_invalid: workflow "trip": input.to: /),
      "step_failed: it has sunk",
    ]);
    await run.approve({ approved: false });
    const { metadata } = await run.result();
    expect(metadata.compensation?.undone).toEqual(["plan/trip[2]/flight", "plan/trip[0]/flight"]);
    expect(log()).toEqual(["book Paris", "book Atlantis", "release Atlantis", "release Paris"]);
  });

  test("cancelling the run stops a sub-agent at its gate", async () => {
    model.play([call("researcher", { topic: "a" }), call("publish", { what: "a" })]);
    const run = await host.start(workflows.lead);
    await run.gates("lead/researcher[0]/work/publish[0]");
    await run.cancel();
    const envelope = await run.result();
    expect(statusesOf(envelope)).toEqual({ lead: "cancelled", "lead/researcher[0]": "cancelled" });
    expect([log(), model.requests.length]).toEqual([[], 2]);
  });

  test("a child finds a workflow that a selector has made, as the selector made it", async () => {
    model.play((request) => {
      if (request.messages.length === 1) return call("whose", { input: "orders" });
      return String((request.body as any).tools[0].description === resultsIn(request)[0]);
    });
    const output = outputOf(await host.run(workflows.selecting, ["ann", "bob"]));
    expect(output.map(({ text }: any) => text)).toEqual(["true", "true"]);
    expect(log().sort()).toEqual(["look orders of ANN", "look orders of BOB"]);
  });

  test("agents that call each other without end stop at the cap", async () => {
    model.play(({ tools }) => ({ ...call(tools[0]!), usage: { output: 1_000 } }));
    const envelope = await host.run(workflows.ping, {}, { maxTotalCostUsd: 0.06 });
    expect(envelope.status).toBe("budget_exceeded");
    expect(model.requests.length).toBeGreaterThan(2);
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.06);
  });

  test("a sub-agent that asks for its caller's thread fails, and a workflow's call may need approval", async () => {
    const thread = randomUUID();
    model.play([call("same-thread", { input: thread }), call("researcher", { topic: "a" }), "On b", "Done."]);
    const run = await host.start(workflows.chat, thread);
    await run.gates("reply/researcher[1]");
    await run.approve({ approved: true, value: { topic: "b" } });
    expect(outputOf(await run.result()).text).toBe("Done.");
    expect(lines(model.requests[2])).toEqual(["user: b"]);
    expect(resultsIn(model.requests[3])).toEqual([expect.stringMatching(/^thread_deadlock: /), "On b"]);
  });
});

test("agents that call each other without end stop at the depth limit, which only the first of them can catch", async () => {
  model.play(({ tools }) => call(tools[0]!));
  expect(outputOf(await inProcess.run(workflows.ping, {}))).toBe("ping gave up: limit_exceeded");
  expect(model.requests.length).toBe(101);
});

test("calls that overlap do not multiply from level to level", async () => {
  // Each agent asks for four more, down to the fifth level, where 256 would wait at their gates at once.
  const branching: any = {
    id: "branch",
    inputSchema: { "~standard": { validate: (value: unknown) => ({ value }), jsonSchema: { input: () => ({}) } } },
    steps: [
      {
        ...{ kind: "agent", id: "ask", adapter: "anthropic/claude-sonnet-4-5", toolConcurrency: 4 },
        prompt: (b: any) => String(b.input),
        tools: (b: any) => [{ workflow: b.input < 3 ? branching : { ...branching, steps: [gate] } }],
      },
    ],
  };
  const gate = { kind: "approval", id: "leaf", prompt: "Wait." };
  model.play(({ prompt }) => calls(...Array(4).fill(["branch", { input: Number(prompt) + 1 }])));
  const run = await inProcess.start(branching, 0);
  const { metadata } = await run.until(({ metadata }) => (metadata.pending?.length ?? 0) >= 48);
  await run.cancel();
  await run.result();
  // The first two levels start four each, the third three, and the fourth one.
  expect(metadata.pending?.filter(({ step }) => !/\[[012]\]\/ask\/branch\[0\]\/leaf$/.test(step))).toEqual([]);
  expect(metadata.pending).toHaveLength(48);
});

test.each([
  ["tells of work which may yet be undone", workflows.travel, 3],
  ["comes of workflows that a selector gave", workflows.selectedTravel, 4],
])("a reply that %s is not cached", async (_, workflow, requests) => {
  model.play([toParis, "Planned.", "Stay at home.", "Stay at home."]);
  for (let runs = 0; runs < 3; runs++) {
    const run = await inProcess.start(workflow, undefined, { cacheKey: "k" });
    await run.gates("pay");
    await run.approve({ approved: false });
    expect((await run.result()).metadata.compensation?.undone_count).toBe(runs === 0 ? 1 : undefined);
  }
  expect(model.requests.length).toBe(requests);
});

test("no checkpoint is taken under an open turn, and one after it keeps what is left to undo", async () => {
  model.play([toParis, call("trip", { to: "Rome" }), "Planned."]);
  const requestsAtStart: number[] = [];
  const onRoot = (root: any) => {
    requestsAtStart.push(model.requests.length);
    const before = root.records.events;
    root.pacer.fullness = () => (root.records.events > before ? 1 : 0);
    root.observers.push({ workChanged: () => queueMicrotask(() => root.continuation.consider()) });
  };
  const run = runInProcess({ workflow: workflows.travel, approve: () => false }, { onRoot });
  await expect(run).rejects.toMatchObject({ code: "approval_rejected" });
  expect([...new Set(requestsAtStart)]).toEqual([0, 3]);
  expect(log()).toEqual(["book Paris", "book Rome", "release Rome", "release Paris"]);
});

describe("through the client", { tags: ["temporal"] }, () => {
  const client = createClient({ address: temporal.address, taskQueue: temporal.taskQueue, home: temporal.home });
  afterAll(client.close);
  const retry = async (id: string, options = {}) =>
    temporalRun(temporal.client.workflow.getHandle((await client.retry(id, options)).runId));
  const decide = async (run: ReturnType<typeof temporalRun>, approved: boolean) => {
    await run.gates("pay");
    await run.approve({ approved });
    return run.result();
  };

  test("the stream has a sub-agent's text, and a fork may start inside it", async () => {
    const ask = call("researcher", { topic: "a" });
    model.play([ask, "On a", "Done.", ask, "More on a", "Done again."]);
    const run = await temporal.start(workflows.lead);
    let text = "";
    for await (const event of client.stream(run.id))
      if (event.type === "text" && event.step === "lead/researcher[0]/work") text += event.text;
    expect(text).toBe("On a");
    await expect(retry(run.id, { from: "lead/researcher[0]" })).rejects.toThrow(/agent's call.* Fork at "lead"/);
    await (await retry(run.id, { from: "lead/researcher[0]/work" })).result();
    expect(resultsIn(model.requests.at(-1))).toEqual(["More on a"]);
  });

  test("a retry reuses a sub-agent that had finished", async () => {
    const ask = call("researcher", { topic: "a" });
    model.play([ask, "On a", { status: 500, text: "down" }, ask, "Done."]);
    const { run_id } = await temporal.run(workflows.lead);
    expect(outputOf(await (await retry(run_id)).result()).text).toBe("Done.");
    expect(resultsIn(model.requests.at(-1))).toEqual(["On a"]);
  });

  test("a retry takes over what a reused agent has left to undo, and does not reuse one whose work was undone", async () => {
    model.play([toParis, "Planned.", toParis, "Planned again."]);
    const first = await temporal.start(workflows.travel);
    await decide(first, true);

    const fork = await retry(first.id, { from: "pay" });
    expect((await decide(fork, false)).steps[0]).toMatchObject({ id: "plan", reused: true });
    expect(log()).toEqual(["book Paris", "release Paris"]);

    expect((await decide(await retry(fork.id), true)).steps[0]?.output).toMatchObject({ text: "Planned again." });
    expect(log()).toEqual(["book Paris", "release Paris", "book Paris"]);
  });
});
