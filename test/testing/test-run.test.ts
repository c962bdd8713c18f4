import { setTimeout as realSleep } from "node:timers/promises";
import { implementTool, ToolError, workflow } from "perdure";
import { loadWorkflow, scriptedModel, testRun } from "perdure/testing";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { double } from "../builder/fixtures.js";

import { folderWith, manifest } from "../manifests/project.js";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const start = workflow({ id: "w" });
const call = (n: number) => ({ ...double, input: () => ({ n }) });
const guarded = start.approval("review", { prompt: "Go?", timeoutMs: 3 * DAY }).tool("d", call(1));

afterEach(() => void vi.useRealTimers());

test("an approval that nobody answers times out after exactly three days, and guards what follows", async () => {
  const run = await testRun(guarded, { gates: { review: "timeout" }, now: new Date("2030-01-01T00:00:00Z") });
  expect(run.error).toMatchObject({ code: "approval_rejected", step: "review" });
  expect(run.elapsedMs).toBe(3 * DAY);
  expect(run.envelope.timestamps.ended_at).toBe("2030-01-04T00:00:00.000Z");
  expect(run.calls).toEqual([]);
  expect(() => run.output).toThrow("rejected by timeout");
});

test("an answer counts just before the timeout, and not after it", async () => {
  const answerAfter = (afterMs: number) => testRun(guarded, { gates: { review: { approved: true, afterMs } } });
  const [early, late] = await Promise.all([answerAfter(3 * DAY - 1), answerAfter(3 * DAY + 1)]);
  expect([early.output, early.elapsedMs]).toEqual([{ doubled: 2 }, 3 * DAY - 1]);
  expect([late.error?.code, late.elapsedMs]).toEqual(["approval_rejected", 3 * DAY]);
});

test("a stub takes a tool's calls inside items and subworkflows, and its output is validated", async () => {
  const nested = start.map("each", {
    over: () => [1, 2],
    body: (s, n) => s.subworkflow("sub", { workflow: workflow({ id: "inner" }).tool("d", call(n)) }),
  });
  const run = await testRun(nested, { stubs: [implementTool(double.tool, ({ input }) => ({ doubled: -input.n }))] });
  expect(run.output).toEqual([{ doubled: -1 }, { doubled: -2 }]);
  expect(run.callsTo(double.tool)).toEqual([{ n: 1 }, { n: 2 }]);
  const wrong = await testRun(nested, { stubs: [implementTool(double.tool, () => ({}) as never)] });
  expect(wrong.error?.code).toBe("output_invalid");
});

test("sleeps and the waits between attempts pass in virtual time, even under fake timers", async () => {
  vi.useFakeTimers();
  const flaky = implementTool(double.tool, ({ attempt }) => {
    if (attempt < 3) throw new ToolError({ code: "busy", message: "later", retryable: true, retryAfterMs: HOUR });
    return { doubled: 0 };
  });
  const run = await testRun(start.sleep("nap", { durationMs: 400 * DAY }).tool("d", call(1)), { stubs: [flaky] });
  const [first, second, third] = run.calls.map(({ atMs }) => atMs);
  expect(first).toBe(400 * DAY);
  expect(second! - first!).toBeGreaterThanOrEqual(HOUR);
  expect(third! - second!).toBeGreaterThanOrEqual(HOUR);
  expect(run.output).toEqual({ doubled: 0 });
});

test("time stands still while a tool does real work, however deep it is", async () => {
  const slow = implementTool(double.tool, () => realSleep(2, { doubled: 0 }));
  const racing = start.parallel("both", {
    timer: (s) => s.sleep("nap", { durationMs: 1 }),
    work: (s) =>
      s.map("outer", {
        over: () => [1, 2, 3],
        shardSize: 1,
        body: (s) => s.map("inner", { over: () => [1, 2], shardSize: 1, body: (s) => s.tool("d", call(1)) }),
      }),
  });
  const run = await testRun(racing, { stubs: [slow] });
  expect(run.calls.map(({ atMs }) => atMs)).toEqual([0, 0, 0, 0, 0, 0]);
  expect(run.elapsedMs).toBe(1);
});

test("a map's parallelism shows in how long its sleeping items take, across shards", async () => {
  const naps = start.map("each", {
    over: () => Array.from({ length: 60 }),
    parallelism: 10,
    shardSize: 7,
    body: (s) => s.sleep("nap", { durationMs: HOUR }),
  });
  // Shards gather their free slots for a moment before they hand them on.
  expect((await testRun(naps)).elapsedMs / HOUR).toBeCloseTo(6, 2);
});

test("a script is found by path, then by pattern, then by id", async () => {
  const gate = { prompt: "Go?", continueOnReject: true };
  const many = start
    .map("a", { over: () => [0, 1], body: (s) => s.approval("gate", gate) })
    .map("b", { over: () => [0], body: (s) => s.approval("gate", gate) })
    .returns((b) => [...b.steps.a, ...b.steps.b].map(({ who }) => who));
  const by = (who: string) => ({ approved: true, who });
  const run = await testRun(many, { gates: { gate: by("id"), "a[*]/gate": by("pattern"), "a[1]/gate": by("path") } });
  expect(run.output).toEqual(["pattern", "path", "id"]);
  expect(run.gates.map(({ step }) => step)).toEqual(["a[0]/gate", "a[1]/gate", "b[0]/gate"]);
});

test("a list answers in turn, and a function sees and edits the gate's value, however large", async () => {
  const text = "x".repeat(3_000_000);
  const rounds = start
    .loop("rounds", (s) => s.approval("ok", { prompt: "Go?", continueOnReject: true }), {
      maxIterations: 9,
      while: (b) => !b.steps.ok?.approved,
    })
    .approval("edit", { prompt: "Edit?", value: () => new Set([text]) })
    .returns((b) => b.steps.edit.value);
  const run = await testRun(rounds, {
    gates: {
      ok: [false, false, true],
      edit: async ({ value }) => ({ approved: true, value: new Set([[...(value as Set<string>)][0]!.length]) }),
    },
  });
  expect(run.gates).toHaveLength(4);
  expect(run.output).toEqual(new Set([3_000_000]));
});

test("a manifest's gate takes its script's answers in turn, one for each visit", async () => {
  const steps = `steps:
  - { id: review, kind: approval, prompt: Go?, approvers: [{ role: legal }], on_approve: { next: $end }, on_reject: { next: review } }`;
  const sample = await loadWorkflow("sample", [folderWith({ "WORKFLOW.md": manifest(steps) })]);
  const run = await testRun(sample, { gates: { review: [false, false, true] } });
  expect(run.gates.map(({ step }) => step)).toEqual(["review", "review~2", "review~3"]);
  expect(run.output).toMatchObject({ approved: true, who: "legal" });
});

test("an agent waits out a rate limit in virtual time, and its tools are stubbed", async () => {
  const model = await scriptedModel(({ index, tools, messages }) => {
    if (index === 0) return { status: 429, headers: { "retry-after": "120" } };
    return index === 1 ? { toolCalls: [{ name: tools[0]!, input: { n: 4 } }] } : messages.at(-1)!.text;
  });
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await model.close();
  });
  for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);
  const asking = start
    .agent("ask", { adapter: "openai-compatible/any", prompt: "Double 4.", tools: [double] })
    .returns((b) => b.steps.ask.text);
  const run = await testRun(asking, { stubs: [implementTool(double.tool, () => ({ doubled: 99 }))] });
  expect(run.output).toContain("99");
  expect(run.callsTo(double.tool)).toEqual([{ n: 4 }]);
  expect(run.elapsedMs).toBeGreaterThanOrEqual(120_000);
});

const waiting = start.suspend("wait", {
  on: ["paid", "voided"],
  key: () => 7,
  payloadSchema: z.date().optional(),
  output: (received) => received,
});

test("an event takes the gate's first name and its key unless the script says otherwise", async () => {
  const payload = new Date(0);
  expect((await testRun(waiting, { gates: { wait: { payload } } })).output).toEqual({ event: "paid", payload });
  expect((await testRun(waiting, { gates: { wait: { event: "voided" } } })).output.event).toBe("voided");
});

test("a cancellation in virtual time runs the compensations", async () => {
  const saga = start
    .tool("charge", call(1))
    .compensate((s) => s.tool("refund", call(-1)))
    .suspend("wait", { on: ["never"] });
  const run = await testRun(saga, { gates: { wait: "timeout" }, cancelAfterMs: DAY });
  expect(run.envelope.status).toBe("cancelled");
  expect(run.calls).toMatchObject([
    { input: { n: 1 }, atMs: 0 },
    { input: { n: -1 }, atMs: DAY },
  ]);
});

test.each<[any, string]>([
  [{ gates: { wiat: {} } }, "the suspend gate 'wait' has no script. Add one to `gates`, which has: wiat"],
  [{ gates: { wait: "timeout" } }, "would wait for ever"],
  [{ gates: { wait: [] } }, "needs answer 1 of a script that has 0"],
  [{ gates: { wait: "yes" } }, 'not the string "yes"'],
  [{ gates: { wait: true } }, '"approved" is not one of its fields'],
  [{ gates: { wait: { payload: 1 } } }, "refused its scripted answer: payload"],
  [{ gates: { wait: { event: "lost" } } }, "it listens for: paid, voided"],
  [{ gates: { wait: { afterMs: "1d" } } }, "afterMs"],
  [{ gates: { wait: () => Promise.reject(new Error("an assertion")) } }, "an assertion"],
  [{ stubs: [double.tool] }, "implementTool"],
  [{ now: "2030" }, "must be a valid Date"],
  [{ stub: [] }, "stub"],
])("a wrong test is rejected, and no catch hides that (%#)", async (options, message) => {
  const forgiving = waiting.catch((s) => s.transform("ignore", () => 0));
  await expect(testRun(forgiving, options)).rejects.toThrow(message);
});
