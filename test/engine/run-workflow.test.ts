import { type RunError, runWorkflow } from "perdure";
import { expect, test } from "vitest";
import { runInProcess } from "../../dist/worker/in-process/run-workflow.js";
import { until } from "../support/until.js";
import * as gates from "./fixtures/gates.js";
import { callsOf, compute, each, flow, gate, group, labelsOf, probe, sub } from "./fixtures/probe.js";

const failure = (run: Promise<unknown>) =>
  run.then(
    () => expect.unreachable(),
    (error: RunError) => error,
  );

test("a run gives its output, its bindings and its envelope, with real values", async () => {
  const workflow = flow(
    "w",
    group(
      "g",
      compute("when", () => new Date(1)),
    ),
    probe("big", () => ({ value: "x".repeat(600_000) })),
  );
  const { output, bindings, envelope } = await runWorkflow({ workflow, input: 3n });
  expect(bindings).toEqual({ input: 3n, steps: { when: new Date(1), g: new Date(1), big: output } });
  expect(output).toHaveLength(600_000);
  expect(envelope.outputs.result).toBe(output);
});

test("a failed run throws an error with its code, step and envelope", async () => {
  expect(await failure(runWorkflow({ workflow: flow("w", probe("s2", { fail: "final" })) }))).toMatchObject({
    message: "step 's2': refused — s2 said no",
    code: "refused",
    step: "s2",
    envelope: { status: "failed" },
  });
});

test("every problem of a definition is listed before anything runs", async () => {
  const steps = [
    probe("a"),
    probe("a"),
    { kind: "tol", id: "b" },
    { kind: "loop", id: "c", while: () => true, body: [] },
    each(1, () => probe("x"), { parallelism: -1 }),
    gate("g", { aprovers: ["x"] }),
  ];
  const error = await failure(runWorkflow({ workflow: flow("w", ...steps) }));
  expect(error.message.split("\n").map((line) => line.slice(0, 52))).toEqual([
    "invalid_workflow — 5 problems:",
    `- step 'a': duplicate id "a": ids must be unique in `,
    `- step 'b': unknown kind "tol". Kinds: tool, agent, `,
    `- step 'c': "maxIterations" is missing; it must be a`,
    `- step 'each': "parallelism" must be an integer, 0 o`,
    `- step 'g': unknown field "aprovers". Fields: kind, `,
  ]);
  expect(labelsOf(error.envelope?.run_id as string)).toEqual([]);
});

test("a wrong entry of a list is named by its index", async () => {
  const error = await failure(runWorkflow({ workflow: flow("w", gate("g", { approvers: ["legal", 3] })) }));
  expect(error.message).toContain('"approvers[1]" must be a string that is not empty, but is the number 3');
});

test.for([undefined, null, "w", { id: "w" }, { id: "w", steps: [null, 3] }])("%j is no workflow", async (workflow) => {
  expect((await failure(runWorkflow({ workflow: workflow as any }))).code).toBe("invalid_workflow");
});

test("a misspelt argument is refused", async () => {
  await expect(runWorkflow({ workflow: flow("w"), maxTotalCost: 1 } as any)).rejects.toThrow(
    'unknown field "maxTotalCost"',
  );
});

test("the approve hook is shown the gate, at any depth, and may answer with a boolean or a decision", async () => {
  const asked: unknown[] = [];
  const { output } = await runWorkflow({
    workflow: gates.restricted,
    approve: (request) => asked.push(request) > 0 && { approved: true, who: "cfo" },
  });
  expect(asked).toEqual([{ step: "s/gate", prompt: "Go on?", approvers: ["legal", "cfo"], artifacts: ["draft.md"] }]);
  expect(output).toEqual({ approved: true, who: "cfo" });
  expect((await failure(runWorkflow({ workflow: gates.guarded, approve: async () => false }))).code).toBe(
    "approval_rejected",
  );
});

test("a hook whose answer is refused is asked again, and not for ever", async () => {
  const { output } = await runWorkflow({
    workflow: gates.editable,
    approve: ({ refused }) => ({ approved: true, value: { amount: refused ? 7 : 99 } }),
  });
  expect(output).toEqual({ approved: true, value: { amount: 7 } });
  await expect(runWorkflow({ workflow: gates.restricted, approve: () => true })).rejects.toThrow(
    /refused 3 times: the decision has no "who"/,
  );
  await expect(runWorkflow({ workflow: gates.guarded, approve: () => "yes" as any })).rejects.toThrow(
    'but got the string "yes"',
  );
});

test("the resume hook gives the payload, and one that is too slow times out", async () => {
  expect((await runWorkflow({ workflow: gates.keyed, resume: ({ step, on, key }) => [step, on, key] })).output).toEqual(
    [
      ["each[0]/wait", ["paid"], "commit-0"],
      ["each[1]/wait", ["paid"], "commit-1"],
    ],
  );
  expect((await runWorkflow({ workflow: gates.impatient, resume: () => new Promise(() => {}) })).output).toBe(
    "suspend_timeout",
  );
});

test("a gate with no hook names the hook, even under collect", async () => {
  await expect(
    runWorkflow({
      workflow: flow(
        "w",
        each(1, () => gate("g"), { onError: "collect" }),
      ),
    }),
  ).rejects.toThrow("no `approve` hook");
  await expect(runWorkflow({ workflow: gates.twoWaits })).rejects.toThrow("no `resume` hook");
});

test("the step hooks see every step, in children too", async () => {
  const events: string[] = [];
  await runWorkflow({
    workflow: flow(
      "w",
      each(1, () => sub("s", [compute("n", () => 1)])),
    ),
    onStepStart: (step) => events.push(step),
    onStepComplete: (step, output) => events.push(`${step} = ${JSON.stringify(output)}`),
  });
  expect(events).toEqual(["each", "each[0]/s", "each[0]/s/n", "each[0]/s/n = 1", "each[0]/s = 1", "each = [1]"]);
});

test("a signal cancels the run, before it starts or in a call", async () => {
  const before = await failure(
    runWorkflow({ workflow: flow("w", probe("a")), signal: AbortSignal.abort("changed my mind") }),
  );
  expect(before).toMatchObject({
    code: "cancelled",
    envelope: { status: "cancelled", steps: [], cancellation: { reason: "changed my mind" } },
  });

  const controller = new AbortController();
  let id = "";
  const remember = compute("id", (b) => {
    id = b.run.id;
  });
  const during = failure(
    runWorkflow({ workflow: flow("w", remember, probe("a", { hold: true })), signal: controller.signal }),
  );
  await until(() => callsOf(id).length);
  controller.abort();
  expect((await during).code).toBe("cancelled");
  expect(labelsOf(id, "aborted")).toEqual(["a"]);
});

test("cacheable steps replay; items and iterations never collide, and an item still hits when it has moved", async () => {
  const entries = new Map();
  const cache = {
    get: async (key: string) => entries.get(key),
    set: async (key: string, entry: unknown) => entries.set(key, entry),
  };
  const same = probe("call", { label: "same" }, { cacheable: true, context: () => "cached-calls" });
  const workflow = flow(
    "w",
    { kind: "loop", id: "poll", while: () => true, maxIterations: 2, body: [same] },
    { ...each(0, () => same, { parallelism: 1 }), over: (b: any) => b.input },
  );
  const callsFor = async (input: string[], cacheKey = "k") => {
    const before = callsOf("cached-calls").length;
    const { envelope } = await runWorkflow({ workflow, input, cache, cacheKey });
    return [callsOf("cached-calls").length - before, envelope.steps[1]?.cached];
  };
  expect(await callsFor(["a", "b", "b"])).toEqual([5, undefined]);
  expect(await callsFor(["a", "b", "b"])).toEqual([0, true]);
  expect(await callsFor(["new", "b", "a", "b"])).toEqual([1, true]);
  expect(await callsFor(["a"], "other")).toEqual([3, undefined]);
});

test("a workflow that contains itself without end meets the limit on depth", async () => {
  const workflow = flow("w");
  workflow.steps.push({ kind: "subworkflow", id: "s", workflow });
  expect((await failure(runWorkflow({ workflow }))).message).toContain(
    "limit_exceeded — steps nest deeper than the limit of 100",
  );
});

test("a step that may be undone never comes from the cache", async () => {
  const entries = new Map();
  const cache = {
    get: async (key: string) => entries.get(key),
    set: async (key: string, entry: unknown) => entries.set(key, entry),
  };
  const fields = { cacheable: true, context: () => "undoable-calls" };
  const booking = sub("s", [probe("reserve", {}, fields)], { compensate: probe("release", {}, fields) });
  const workflow = flow("w", booking, probe("last", { fail: "final" }));
  for (const _ of [1, 2]) await failure(runWorkflow({ workflow, cache, cacheKey: "k" }));
  expect(labelsOf("undoable-calls")).toEqual(["reserve", "release", "reserve", "release"]);
});

test("a call that is lost every time ends in a failure, whatever its policy", async () => {
  let attempts = 0;
  const intercept = () => async () => ({ lost: ++attempts > 0 }) as { lost: true };
  const error = await failure(
    runInProcess({ workflow: flow("w", probe("poison", {}, { retry: { maxAttempts: 1 } })) }, { intercept }),
  );
  expect([error.code, error.step, attempts]).toEqual(["worker_lost", "poison", 5]);
});

test("a run outlasts any number of losses of its own request for a permit", async () => {
  let losses = 0;
  const intercept =
    (invoke: any) =>
    async (invocation: any, ...rest: unknown[]) =>
      invocation.op === "perdure.acquire" && losses < 12 ? { lost: ++losses > 0 } : invoke(invocation, ...rest);
  const workflow = { ...flow("w", probe("only")), concurrency: { limit: 1 } };
  const { envelope } = await runInProcess({ workflow }, { intercept });
  expect([envelope.status, losses]).toEqual(["succeeded", 12]);
});
