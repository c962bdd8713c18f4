import { workflow } from "perdure";
import { testRun } from "perdure/testing";
import { expect, test } from "vitest";

const DAY = 86_400_000;

test("a run does not wait for what it detaches, and its test sees that run end", async () => {
  const later = workflow({ id: "later" })
    .sleep("wait", { durationMs: DAY })
    .transform("seen", (b) => [b.run.id, b.input]);
  const run = await testRun(
    workflow({ id: "now" }).subworkflow("send", { workflow: later, input: () => 7, detach: true }),
  );
  expect(run.elapsedMs).toBe(0);
  expect(run.detached).toMatchObject([
    {
      run_id: run.output.runId,
      parent_run_id: "",
      provenance: { workflow_id: "later" },
      outputs: { result: [run.output.runId, 7] },
    },
  ]);
});

test("a detached run spends from its parent's cap", async () => {
  const ask = workflow({ id: "ask" }).agent("ask", {
    adapter: "anthropic/claude-sonnet-4-5",
    prompt: "Hello",
    maxOutputTokens: 100,
  });
  const free = await testRun(ask, { model: ["Hi"] });
  const parent = workflow({ id: "parent" })
    .subworkflow("send", {
      workflow: workflow({ id: "late" }).sleep("wait", { durationMs: DAY }).subworkflow("ask", { workflow: ask }),
      detach: true,
    })
    .loop("spend", (s) => s.subworkflow("ask", { workflow: ask }), { while: () => true, maxIterations: 1_000 });
  const run = await testRun(parent, { model: () => "Hi", maxTotalCostUsd: 0.002 + free.envelope.metadata.cost_usd! });
  expect(run.requests.length).toBeGreaterThan(0);
  expect([run.envelope.status, run.detached[0]?.status]).toEqual(["budget_exceeded", "budget_exceeded"]);
});

test("a test's cancellation reaches neither what the run has detached, nor what its finally detaches", async () => {
  const later = workflow({ id: "later" }).sleep("wait", { durationMs: DAY });
  const parent = workflow({ id: "parent" })
    .subworkflow("send", { workflow: later, detach: true })
    .sleep("wait", { durationMs: DAY })
    .finally((s) => s.subworkflow("tidy", { workflow: later, detach: true }));
  const { envelope, detached } = await testRun(parent, { cancelAfterMs: 1_000 });
  expect([envelope, ...detached].map(({ status }) => status)).toEqual(["cancelled", "succeeded", "succeeded"]);
});

test("a test's cancellation ends a chain of detached runs once the first has ended", async () => {
  const daily: any = { id: "daily", steps: [{ kind: "sleep", id: "day", durationMs: DAY }] };
  daily.steps.push({ kind: "map", id: "next", over: () => [0], body: () => ({ ...next, workflow: daily }) });
  const next = { kind: "subworkflow", id: "run", detach: true };
  const { detached } = await testRun(daily, { cancelAfterMs: 3.5 * DAY });
  expect(detached.map(({ status }) => status)).toEqual(["succeeded", "succeeded", "cancelled"]);
});
