// A checkpoint must be invisible wherever it falls. These tests count a history as full once any step has started or
// ended in it, so that a run takes one at every place where it can, and compare that with a run that takes none.
import type { Envelope } from "perdure";
import { expect, test } from "vitest";
import { runInProcess } from "../../dist/worker/in-process/run-workflow.js";
import { VirtualClock } from "../../dist/worker/in-process/virtual-clock.js";
import { buildWorkflow, operator } from "../engine/fixtures/generated.js";
import { both, callsOf, compute, flow, gate, group, labelsOf, probe, range } from "../engine/fixtures/probe.js";
import { sampleShapes } from "../engine/shapes.js";
import { nap, race, report, undoable } from "../flow/workflows.js";
import { outputOf, statusesOf } from "../support/hosts.js";

async function run(
  workflow: any,
  { eager = true, onRoot = (_root: any, _history: number): unknown => undefined } = {},
) {
  const clock = new VirtualClock(0);
  let histories = 0;
  let latest: any;
  const decide = operator();
  // A decision comes a moment after its gate has opened, so that a checkpoint finds the gate open.
  const answer = () => {
    for (const decision of decide(latest.openGates())) clock.after(5, () => latest.receiveAnswer("approval", decision));
  };
  const seams = {
    clock,
    gates() {},
    intercept: (invoke: any) => (invocation: any, context: any) => clock.hold(() => invoke(invocation, context)),
    onRoot(root: any) {
      latest = root;
      root.observers.push({ statusChanged: answer });
      const before = root.records.events;
      if (eager) root.pacer.fullness = () => (root.records.events > before ? 1 : 0);
      root.continuation.successor.allowed = () => true;
      // On Temporal, each signal has the root consider a checkpoint.
      root.observers.push({ workChanged: () => queueMicrotask(() => root.continuation.consider()) });
      onRoot(root, ++histories);
    },
  };
  const { envelope } = await runInProcess({ workflow, input: 1 }, seams).catch((error) => error);
  return { envelope: envelope as Envelope<any>, histories, elapsedMs: clock.now() };
}

const essence = (envelope: Envelope) => ({
  status: envelope.status,
  outputs: envelope.outputs,
  error: envelope.error,
  // A branch that goes on in a segment has its compensations run, and recorded, by a child.
  steps: Object.entries(statusesOf(envelope))
    .filter(([id]) => !id.includes("undo-"))
    .sort(),
  calls: callsOf(envelope.run_id)
    .map(({ label }) => label)
    .sort(),
  undone: envelope.metadata.compensation?.undone.toSorted(),
});

test("generated workflows give the same outputs, records and calls with a checkpoint at every chance", async () => {
  let checkpoints = 0;
  for (const [n, shapes] of sampleShapes(11, 60).entries()) {
    const workflow = buildWorkflow(`generated-${n}`, shapes);
    const [plain, continued] = [await run(workflow, { eager: false }), await run(workflow)];
    expect(essence(continued.envelope), JSON.stringify(shapes)).toEqual(essence(plain.envelope));
    checkpoints += continued.histories - 1;
  }
  expect(checkpoints).toBeGreaterThan(150);
});

const loop = (times: number, ...body: any[]) => ({
  kind: "loop",
  id: "l",
  maxIterations: times,
  while: () => true,
  body,
});
const count = compute("n", (b) => (b.steps.n ?? 0) + 1);

test("no selector that has decided is asked again", async () => {
  const asked: string[] = [];
  const noting = (name: string, result: unknown) => () => asked.push(name) && result;
  const waits = [
    gate("inner", { prompt: noting("prompt", "?"), value: noting("value", 7), timeoutMs: 50, continueOnReject: true }),
    {
      kind: "suspend",
      id: "e",
      on: ["x"],
      key: noting("key", "k"),
      timeoutMs: 50,
      catch: { steps: [count, probe("p")] },
    },
    { kind: "sleep", id: "z", durationMs: noting("durationMs", 50) },
  ];
  const branch = { kind: "branch", id: "if", cond: noting("cond", true), then: waits, otherwise: [probe("no")] };
  const body = { ...loop(9, branch), while: (_: unknown, i: number) => noting(`while ${i}`, i < 1)() };
  const { envelope, histories, elapsedMs } = await run(flow("once", group("g", body)));
  expect(asked).toEqual(["while 0", "cond", "prompt", "value", "key", "durationMs", "while 1"]);
  expect(envelope.steps.find(({ id }) => id.endsWith("inner"))?.output).toMatchObject({ who: "timeout", value: 7 });
  expect(envelope.metadata.progress).toEqual({ succeeded: 8, skipped: 1 });
  expect(histories).toBeGreaterThan(8);
  expect(elapsedMs).toBe(150);
});

test("a workflow's timeout runs from its first history, and its input is parsed once", async () => {
  const inputSchema = { "~standard": { version: 1, vendor: "test", validate: (n: number) => ({ value: n + 1 }) } };
  const steps = [
    loop(
      100,
      probe("p", (b) => ({ label: `input ${b.input}` })),
      { kind: "sleep", id: "z", durationMs: 400 },
    ),
  ];
  const { envelope, elapsedMs } = await run({ id: "timed", timeoutMs: 1_000, inputSchema, steps });
  expect([envelope.error.code, elapsedMs]).toEqual(["timeout", 1_000]);
  expect(callsOf(envelope.run_id).map(({ label }) => label)).toEqual(Array(3).fill("input 2"));
});

test("a routed list keeps its visits, and computed steps are found again", async () => {
  const again = { ...probe("again"), "~next": (_: unknown, taken: number) => (taken < 6 ? "n" : undefined) };
  const { envelope, histories } = await run({ id: "routed", steps: [], "~steps": () => [count, again, probe("end")] });
  expect(Object.keys(statusesOf(envelope))).toEqual(["n", "again", "n~2", "again~2", "n~3", "again~3", "end"]);
  expect([callsOf(envelope.run_id).length, histories]).toEqual([4, 7]);
});

test("a run that is cancelled as a history begins closes every step and gate, and undoes the rest", async () => {
  const waiting = both([gate("g")], [{ kind: "sleep", id: "z", durationMs: 1e9 }]);
  const workflow = flow("cancelled", probe("book", {}, { compensate: probe("unbook") }), waiting);
  const onRoot = (root: any) => root.openGates().length > 0 && root.cancel();
  const { envelope } = await run(workflow, { onRoot });
  expect(statusesOf(envelope)).toMatchObject({
    both: "cancelled",
    "both/left/g": "cancelled",
    "both/right/z": "cancelled",
  });
  expect(envelope.metadata).toMatchObject({ pending: [], compensation: { undone: ["book"] } });
});

test("compensations from many histories are folded, and all run, the latest first", async () => {
  const unbook = probe("unbook", (b) => ({ label: `unbook ${b.steps.n}` }));
  const workflow = flow("many", loop(250, { ...count, compensate: unbook }), probe("boom", { fail: "final" }));
  const { envelope } = await run(workflow);
  const undone = callsOf(envelope.run_id).map(({ label }) => label);
  expect(undone.slice(1)).toEqual(range(250).map((n) => `unbook ${250 - n}`));
  expect(envelope.metadata.compensation).toMatchObject({ undone_count: 250, failed_count: 0 });
  expect(envelope.child_run_refs.filter(({ id }) => id.endsWith("~undo"))).toHaveLength(2);
});

test("a subworkflow that makes way keeps its bindings and its deadline", async () => {
  const steps = [
    loop(
      100,
      count,
      probe("p", (b) => ({ label: `${b.input} ${b.steps.n}` })),
      { kind: "sleep", id: "z", durationMs: 400 },
    ),
  ];
  const workflow = { id: "inner", timeoutMs: 1_000, steps };
  const { envelope, elapsedMs } = await run(
    flow("outer", { kind: "subworkflow", id: "sub", workflow, input: () => "in" }),
  );
  expect([envelope.error.code, elapsedMs]).toEqual(["timeout", 1_000]);
  expect(callsOf(envelope.run_id).map(({ label }) => label)).toEqual(["in 1", "in 2", "in 3"]);
  expect(envelope.child_run_refs[1]?.id).toMatch(/\/sub\+2$/);
});

test("a large binding crosses checkpoints as a reference, and is loaded only when it is read", async () => {
  const loaded: boolean[] = [];
  const workflow = flow(
    "large",
    compute("big", () => "x".repeat(100_000)),
    loop(3, count),
    compute("size", (b) => b.steps.big.length),
  );
  const onRoot = (root: any) =>
    root.observers.push({
      async stepStarted({ path, scope }: any) {
        if (path !== "big") loaded.push(scope.get("steps.big").readable);
      },
    });
  expect(outputOf((await run(workflow, { onRoot })).envelope)).toBe(100_000);
  expect(loaded).toEqual([false, false, false, false, false]);
});

test.for([
  ["succeeds", undefined, ["undo-book", "report succeeded"]],
  ["is cancelled between two of its children", 6, ["undo-book", "undo-first", "report cancelled"]],
] as const)("a subworkflow that makes way in a race, and %s, undoes and closes once", async ([, cancelAt, last]) => {
  const ticks = (times: number) => loop(times, probe("tick"), nap("z", 400));
  const steps = [undoable("first"), race({ short: [ticks(4)], long: [undoable("book"), ticks(100)] })];
  const workflow = { id: "inner", steps, finally: [report()] };
  const onRoot = (root: any, history: number) => history === cancelAt && root.cancel();
  // The other branch keeps filling the root's history.
  const outer = both([{ kind: "subworkflow", id: "sub", workflow }], [loop(8, nap("z", 150))]);
  const { envelope } = await run(flow("outer", outer), { onRoot });
  expect(envelope.child_run_refs.filter(({ id }) => /sub\+\d$/.test(id)).length).toBeGreaterThan(2);
  expect(labelsOf(envelope.run_id).filter((label) => label !== "tick")).toEqual(["first", "book", ...last]);
});
