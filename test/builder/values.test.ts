import { workflow } from "perdure";
import { testRun } from "perdure/testing";
import { expect, test } from "vitest";
import { double, header } from "./fixtures.js";

const start = workflow(header);
const one = () => 1;
const list = () => [1];
const input = () => ({ n: 1 });
const transform = (id: string) => ({ kind: "transform", id, compute: one });

test("a builder is a plain workflow after any step, with no final call", () => {
  const built = start.tool("d", { ...double, input, cacheable: true });
  const plain = { ...header, steps: [{ kind: "tool", id: "d", ...double, input, cacheable: true }] };
  expect({ ...built }).toStrictEqual(plain);
  expect(built.output).toBeUndefined();
  expect(built.returns(one)).toStrictEqual({ ...plain, output: one });
});

test("each kind gives the plain step", () => {
  const child = start.transform("t", one).returns(one);
  const { steps } = start
    .parallel("p", { left: (s) => s.transform("l", one), right: (s) => s.transform("r", one) })
    .branch("if", { cond: one, then: (s) => s.transform("yes", one), otherwise: (s) => s.transform("no", one) })
    .loop("again", (s) => s.previous<{ n: number }>().transform("n", one), { while: one, maxIterations: 2 })
    .approval("gate", { prompt: "Go?", onApprove: (s) => s.transform("went", one) })
    .suspend("wait", { on: ["paid"], timeoutMs: 5 })
    .sleep("nap", { durationMs: 5 })
    .group("g", (s) => s.transform("in", one))
    .subworkflow("sub", { workflow: child })
    .agent("ask", { adapter: "a", prompt: "Hi." })
    .end("stop");
  expect(steps).toStrictEqual([
    {
      kind: "parallel",
      id: "p",
      branches: [
        { id: "left", steps: [transform("l")] },
        { id: "right", steps: [transform("r")] },
      ],
    },
    { kind: "branch", id: "if", cond: one, then: [transform("yes")], otherwise: [transform("no")] },
    { kind: "loop", id: "again", while: one, maxIterations: 2, body: [transform("n")] },
    { kind: "approval", id: "gate", prompt: "Go?", onApprove: [transform("went")] },
    { kind: "suspend", id: "wait", on: ["paid"], timeoutMs: 5 },
    { kind: "sleep", id: "nap", durationMs: 5 },
    { kind: "group", id: "g", steps: [transform("in")] },
    { kind: "subworkflow", id: "sub", workflow: child },
    { kind: "agent", id: "ask", adapter: "a", prompt: "Hi." },
    { kind: "end", id: "stop" },
  ]);
});

test("a body or a stage of one step is that step, and one of several is a group", () => {
  const [single, several, line]: any[] = start
    .map("a", { over: list, body: (s, item, index) => s.transform(`${item}-${index}`, one) })
    .map("b", { over: list, parallelism: 2, body: (s) => s.transform("x", one).transform("y", one) })
    .pipeline("c", {
      over: list,
      stages: (p) =>
        p
          .stage((s) => s.transform("x", one))
          .stage((s, _item, _index, prev) => s.transform(`after-${prev}`, one).transform("z", one)),
    }).steps as any[];
  expect(single.body(7, 3)).toStrictEqual(transform("7-3"));
  expect(several.parallelism).toBe(2);
  expect(several.body()).toStrictEqual({ kind: "group", id: "item", steps: [transform("x"), transform("y")] });
  expect(line.stages.map((stage: any) => stage(0, 0, 9))).toStrictEqual([
    transform("x"),
    { kind: "group", id: "stage-2", steps: [transform("after-9"), transform("z")] },
  ]);
});

test("catch and compensate apply to the step before them, and leave the earlier builder as it was", () => {
  const base = start.transform("a", one).transform("b", one);
  const guarded = base
    .catch((s) => s.transform("c", one), { codes: ["timeout"] })
    .compensate((s) => s.transform("u", one));
  expect(guarded.steps).toStrictEqual([
    transform("a"),
    { ...transform("b"), catch: { codes: ["timeout"], steps: [transform("c")] }, compensate: transform("u") },
  ]);
  expect(base.steps).toStrictEqual([transform("a"), transform("b")]);
  expect(start).toHaveProperty("steps", []);
});

test("the interpreter binds what the builder's types promise", async () => {
  const built = start
    .map("each", {
      over: (b) => b.input.names,
      onError: "collect",
      body: (s) => s.transform("a", (b) => b.item).transform("b", (b) => b.steps.a.length + b.index),
    })
    .pipeline("line", {
      over: () => [3],
      stages: (p) =>
        p
          .stage((s, n) => s.tool("d", { ...double, input: () => ({ n }) }))
          .stage((s, _n, _i, prev) => s.transform("sum", (b) => prev.doubled + b.steps.d.doubled)),
    })
    .parallel("both", { left: (s) => s.transform("l", one) })
    .branch("half", { cond: () => false, then: (s) => s.transform("never", one) })
    .loop("count", (s) => s.previous<{ n: number }>().transform("n", (b) => (b.steps.n ?? 0) + 1), {
      maxIterations: 3,
      while: () => true,
    })
    .approval("gate", {
      prompt: "Go?",
      value: () => 5,
      onApprove: (s) => s.transform("seen", (b) => b.steps.gate.value),
    })
    .sleep("nap", { durationMs: 1000 })
    .suspend("wait", { on: ["paid"], timeoutMs: 1 })
    .catch((s) => s.transform("why", (b) => b.error.code))
    .returns((b) => b.steps);
  const run = await testRun(built, {
    input: { n: 1, names: ["abc"] },
    gates: { gate: true, wait: "timeout" },
  });
  expect(run.output).toEqual({
    each: { results: [{ status: "fulfilled", index: 0, value: 3 }], succeeded: 1, failed: 0 },
    line: [12],
    both: { left: 1 },
    l: 1,
    half: undefined,
    n: 3,
    count: 3,
    gate: { approved: true, value: 5 },
    seen: 5,
    nap: undefined,
    wait: "suspend_timeout",
  });
});

test.each<[(w: any) => unknown, string]>([
  [(w) => w.tool({ id: "d" }), ".tool() takes the step's id first"],
  [(w) => w.group("g", () => {}), '"steps" of the step "g" must return the builder'],
  [(w) => w.branch("if", { cond: one, then: [] }), '"then" of the step "if" must be a function'],
  [(w) => w.map("m", { over: list }), '"body" of the step "m" must be a function'],
  [(w) => w.pipeline("p", { over: list, stages: one }), '"stages" of the step "p" must return the builder'],
  [(w) => w.catch(one), ".catch() applies to the step before it"],
  [(w) => w.step({ ...transform("t"), catch: { steps: [] } }).catch(one), 'the step "t" has a catch already'],
])("a misuse from JavaScript is explained (%#)", (misuse, message) => {
  expect(() => misuse(start)).toThrow(message);
});
