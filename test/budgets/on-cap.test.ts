import { testRun } from "perdure/testing";
import { expect, test } from "vitest";
import { agent, ask, CLAUDE_PRICE, useEndpoint } from "../agents/endpoint.js";
import { continued } from "../checkpoints/fill.js";
import { describeHosts, inProcessHost, type TestRun, temporalHost, temporalRun } from "../support/hosts.js";
import { atOnce, detaching, inChildren, once } from "./workflows.js";

const model = await useEndpoint();
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);

/** Each reply costs about $0.009 of the $0.015 that it reserves. */
const reply = () => ({ text: "Well.", usage: { output: 600 } });
const options = { maxTotalCostUsd: 0.02, onCap: { ask: ["finance"] } };

/** Waits until the run is parked at an approval that proposes this cap, and returns its open gates. */
const parkedAt = async (run: TestRun, proposed: number) =>
  (
    await run.until(
      ({ status, metadata }) => status === "approval_required" && metadata.pending?.[0]?.value === proposed,
    )
  ).metadata.pending;

describeHosts({ hosts: [inProcessHost(), temporal] }, (host) => {
  test("calls in three children share one approval, which is asked again at the next cap", async () => {
    model.play(reply);
    const run = await host.start(inChildren, null, options);
    expect(await parkedAt(run, 0.04)).toMatchObject([{ kind: "approval", reason: "budget", approvers: ["finance"] }]);
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.02);
    for (const value of [0.02, "more"]) await run.approve({ approved: true, who: "finance", value });
    await run.until(({ logs }) => logs.filter(({ message }) => message.includes("must be above 0.02")).length === 2);

    await run.approve({ approved: true, who: "finance" });
    expect(await parkedAt(run, 0.08)).toHaveLength(1);
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.04);
    await run.approve({ approved: true, who: "finance", value: 1 });
    await run.gates("pause");
    await run.approve({ approved: true });
    const { status, metadata } = await run.result();
    expect(status).toBe("succeeded");
    expect(metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);
  });

  test("a rejection is budget_exceeded", async () => {
    model.play(reply);
    const run = await host.start(inChildren, null, options);
    await parkedAt(run, 0.04);
    await run.approve({ approved: false, who: "finance", note: "enough" });
    const { status, error } = await run.result();
    expect(status).toBe("budget_exceeded");
    expect(error.message).toMatch(/cap \$0.02. A higher cap was rejected by finance: enough$/);
  });

  test("a run that is cancelled at the approval closes it", async () => {
    const run = await host.start(inChildren, null, { ...options, maxTotalCostUsd: 0 });
    await parkedAt(run, 1);
    await run.cancel();
    const { status, metadata } = await run.result();
    expect([status, metadata.pending ?? []]).toEqual(["cancelled", []]);
  });
});

test("a raised cap outlives the ledger and the root's history", { tags: ["temporal"] }, async () => {
  model.play(reply);
  const run = await temporal.start(inChildren, null, options);
  await parkedAt(run, 0.04);
  await run.approve({ approved: true, who: "finance", value: 1 });
  await run.gates("pause");
  const [ledger] = (await run.handle.describe()).raw.pendingChildren ?? [];
  await continued(temporal.client, run.id);
  await temporal.client.workflow.getHandle(ledger?.workflowId as string).terminate();
  await run.approve({ approved: true });
  expect((await run.result()).status).toBe("succeeded");
});

test("a detached run asks for itself, after the run that started it has ended", { tags: ["temporal"] }, async () => {
  model.play(reply);
  const { runId } = (await temporal.run(detaching, null, options)).outputs.result;
  const run = temporalRun(temporal.client.workflow.getHandle(runId));
  await parkedAt(run, 0.04);
  await run.approve({ approved: true, who: "finance" });
  await parkedAt(run, 0.08);
  await run.approve({ approved: false, who: "finance" });
  expect((await run.result()).status).toBe("budget_exceeded");
  expect(model.bill(CLAUDE_PRICE)).toBeGreaterThan(0.03);
  expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.04);
});

test("no call is made twice for the approval, which a test's script can answer", async () => {
  const run = await testRun(atOnce, {
    input: 6,
    model: reply,
    maxTotalCostUsd: 0,
    onCap: { ask: [] },
    gates: { ask: true },
  });
  expect([run.error, run.gates.length, run.requests.length]).toEqual([undefined, 1, 6]);
});

test("the approval closes when the call that waits for it is stopped, and the run goes on", async () => {
  const steps = [
    {
      kind: "race",
      id: "first",
      branches: [
        { id: "a", steps: once.steps },
        { id: "b", steps: [{ kind: "sleep", id: "nap", durationMs: 5 }] },
      ],
    },
    { kind: "approval", id: "pause", prompt: "Go on?" },
  ];
  const run = await inProcessHost().start({ id: "race", steps } as any, null, { ...options, maxTotalCostUsd: 0 });
  await run.gates("pause");
  await run.cancel();
});

test("a coding agent's turn waits for the approval too", async () => {
  const events: string[] = [];
  const agents = {
    spawn: async () => "session",
    sendPromptAndWait: async () => void events.push("turn"),
    resolveByLabel: () => undefined,
    readFinalMessage: async () => "Done.",
    readCostUsd: async () => 0,
  };
  const approve = ({ reason }: any) => events.push(reason) > 0;
  const { status } = await ask(agent({ adapter: "coder" }), {
    agents,
    approve,
    maxTotalCostUsd: 0,
    onCap: { ask: [] },
  });
  expect([status, events]).toEqual(["succeeded", ["budget", "turn"]]);
});

test("runWorkflow with no hook says that it needs one", async () => {
  expect((await ask({}, { ...options, maxTotalCostUsd: 0 })).error.code).toBe("hook_missing");
});
