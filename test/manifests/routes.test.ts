import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runWorkflow } from "perdure";
import { afterEach, describe, expect, test, vi } from "vitest";
import { driverOf, folderWith, load, manifest } from "./project.js";

const fail = () => {
  throw new Error("no");
};

async function run(text: string | string[], args: object = {}, behaviours = {}, workflows: any[] = []) {
  const policies = { guarded: { approval: "always" } };
  const { driver, calls } = driverOf({ echo: (input) => input, guarded: () => 1, fail, ...behaviours }, policies);
  const workflow = (await load(text, { drivers: [driver], workflows })).workflows[0]!;
  const envelope = await runWorkflow({ workflow, ...args }).then(
    (result) => result.envelope,
    (error) => error.envelope ?? Promise.reject(error),
  );
  return { ...envelope, calls, output: envelope.outputs.result, paths: envelope.steps.map(({ id }: any) => id) };
}

describe("a manifest's run", () => {
  test("of the manual's example asks only about a large refund", async () => {
    const text = /```text\n(.*?)```/s.exec(readFileSync("docs/manifests.md", "utf8"))![1]!;
    const refund = (cents: number) =>
      run(
        text,
        { input: { order: "A", cents }, approve: () => ({ approved: true, role: "finance" }) },
        { "payments.refund": () => ({ receipt: "R" }) },
      );
    expect(await refund(4_999)).toMatchObject({ paths: ["size", "pay"], output: { receipt: "R" } });
    expect(await refund(5_000)).toMatchObject({ paths: ["size", "review", "pay"], output: { receipt: "R" } });
  });

  test("begins at start, and follows next in any direction", async () => {
    const text = manifest(`
start: bottom
steps:
  - { id: top, kind: tool, tool: echo, inputs: { from: $steps.middle.from }, next: $end }
  - { id: bottom, kind: tool, tool: echo, inputs: { from: bottom } }
  - { id: middle, kind: tool, tool: echo, inputs: $steps.bottom, next: top }`);
    expect(await run(text)).toMatchObject({ paths: ["bottom", "middle", "top"], output: { from: "bottom" } });
  });

  test("stops a cycle at max_steps", async () => {
    const text = manifest(`
max_steps: 5
steps:
  - { id: poll, kind: tool, tool: echo }
  - { id: again, kind: branch, branches: [{ when: "!$steps.poll.done", next: poll }] }`);
    expect(await run(text)).toMatchObject({
      error: { code: "max_steps" },
      paths: ["poll", "again", "poll~2", "again~2", "poll~3"],
    });
  });

  test("fills in defaults, and names each wrong field of its input", async () => {
    const inputs =
      "{ properties: { n: { default: 3 }, to: { items: { format: email } } }, required: [to], additionalProperties: false }";
    const text = manifest("steps: [{ id: only, kind: tool, tool: echo, inputs: $input }]", { inputs });
    expect((await run(text, { input: { to: [] } })).output).toEqual({ to: [], n: 3 });
    const { error } = await run(text, { input: { to: ["a@example.org", "b"], cc: 1 } });
    expect(error).toMatchObject({
      code: "input_invalid",
      message: expect.stringMatching(/input\.to\[1\]: .*input\.cc: /),
    });
  });

  test("fails when a step's output breaks its schema, and still undoes that step", async () => {
    const text = manifest(`
steps:
  - id: each
    kind: map
    over: $input.list
    steps: [{ id: make, kind: tool, tool: echo, inputs: { n: $item }, outputs: { properties: { n: { type: integer } } }, compensation: unmake }]
  - { id: unmake, kind: tool, tool: undo }`);
    const { error, calls } = await run(text, { input: { list: [1, "two"] } }, { undo: () => null });
    expect(error).toMatchObject({
      code: "output_invalid",
      message: expect.stringContaining("output.n"),
      data: { step: "each[1]/make" },
    });
    expect(
      calls
        .filter(([tool]: any) => tool === "undo")
        .map(([, { n }]: any) => n)
        .sort(),
    ).toEqual([1, "two"]);
  });

  test("routes each item by itself, and $end ends only the item", async () => {
    const text = manifest(`
steps:
  - id: each
    kind: map
    over: $input.list
    steps:
      - { id: size, kind: branch, branches: [{ when: $item > 9, next: large }] }
      - { id: small, kind: tool, tool: echo, inputs: { small: $index }, next: $end }
      - { id: large, kind: tool, tool: echo, inputs: { large: $index } }
  - { id: last, kind: tool, tool: echo, inputs: $steps.each }`);
    expect((await run(text, { input: { list: [1, 10] } })).output).toEqual([{ small: 0 }, { large: 1 }]);
  });

  test("asks again in an item whose only step leads back to itself", async () => {
    const gate = "{ id: ask, kind: approval, prompt: Go?, approvers: [{ userId: ana }], on_reject: { next: ask } }";
    const text = manifest(`steps: [{ id: each, kind: map, over: $input.list, steps: [${gate}] }]`);
    const approve = ({ step }: any) => ({ approved: step.endsWith("ask~3"), who: "ana" });
    expect((await run(text, { input: { list: [1] }, approve })).output).toMatchObject([{ approved: true }]);
  });

  test("checks a loop's while first when it reads nothing of the body", async () => {
    const text = manifest(
      "steps: [{ id: again, kind: loop, while: $input.go, max_iterations: 2, steps: [{ id: work, kind: tool, tool: echo }] }]",
    );
    expect(await run(text, { input: { go: false } })).toMatchObject({ status: "succeeded", calls: [] });
  });

  test("retries by the step's policy, or else the manifest's", async () => {
    const attempts = async (own: string) =>
      (
        await run(
          manifest(`retry: { max_attempts: 4, initial_ms: 0 }\nsteps: [{ id: only, kind: tool, tool: fail${own} }]`),
        )
      ).calls.length;
    expect([await attempts(""), await attempts(", retry: { max_attempts: 2, initial_ms: 0 }")]).toEqual([4, 2]);
  });

  test("cannot waive an approval that its tool demands", async () => {
    const text = manifest("steps: [{ id: only, kind: tool, tool: guarded, approval: auto }]");
    expect(await run(text, { approve: () => false })).toMatchObject({
      error: { code: "approval_rejected" },
      calls: [],
    });
  });

  test("calls a TypeScript workflow, behind a gate if it asks for one", async () => {
    const double = { id: "double", steps: [{ kind: "transform", id: "twice", compute: (b: any) => b.input.n * 2 }] };
    const text = manifest(
      "steps: [{ id: call, kind: subworkflow, workflow: double, inputs: { n: 4 }, approval: always }]",
    );
    const approve = vi.fn(() => true);
    expect((await run(text, { approve }, {}, [double])).output).toBe(8);
    expect(approve).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ step: "call:approval" }));
    expect((await run(text, { approve: () => false }, {}, [double])).paths).toEqual(["call:approval"]);
  });

  test("fails on a rejection when it has a route only for the timeout", async () => {
    const text = manifest(`
steps:
  - { id: gate, kind: approval, prompt: Go?, approvers: [{ userId: ana }], timeout_ms: 60000, on_timeout: $end }
  - { id: guarded, kind: tool, tool: echo }`);
    const result = await run(text, { approve: () => ({ approved: false, who: "ana" }) });
    expect(result).toMatchObject({ error: { code: "approval_rejected" }, calls: [] });
  });

  test("takes a suspend's timeout route only when its time runs out", async () => {
    const text = (ms: number) =>
      manifest(`
steps:
  - { id: wait, kind: suspend, resume: { on: [paid], timeout_ms: ${ms}, on_timeout: remind }, outputs: { required: [cents] }, next: $end }
  - { id: remind, kind: tool, tool: echo, inputs: { reminded: $steps.wait.timedOut } }`);
    expect((await run(text(5), { resume: () => new Promise(() => {}) })).output).toEqual({ reminded: true });
    const paid = await run(text(60_000), { resume: () => ({ cents: 5, timedOut: true }) });
    expect(paid).toMatchObject({ output: { eventName: "paid", cents: 5 }, calls: [] });
  });
});

describe("the file contract", () => {
  afterEach(() => vi.unstubAllEnvs());

  async function runWithFiles(
    write: (root: string) => unknown,
    prepare = (_workspace: string) => {},
    source = "in.txt",
  ) {
    const [cwd, home] = [folderWith({ "in.txt": "hello" }), folderWith({ "scratch/.keep": "" })];
    vi.stubEnv("PERDURE_HOME", home);
    prepare(cwd);
    const text = manifest(
      `
inputsFiles: { source: { path: ${source} } }
outputsFiles: { copy: { path: out/<workflowId>.txt } }
steps: [{ id: work, kind: tool, tool: work, inputs: $input._workflowFsRoot }]`,
      { inputs: "{ required: [_workflowFsRoot] }", outputs: "{ type: object }" },
    );
    const result = await run(text, { cwd, input: { _workflowFsRoot: cwd } }, { work: write });
    expect(readdirSync(join(home, "scratch"))).toEqual([".keep"]);
    return { ...result, cwd };
  }
  const shout = (root: string) => {
    writeFileSync(join(root, "copy"), readFileSync(join(root, "source"), "utf8").toUpperCase());
    return { done: true };
  };

  test("stages inputs in a folder that the caller cannot choose, and brings outputs back", async () => {
    const { cwd, output, artifact_refs } = await runWithFiles(shout);
    expect(output).toEqual({ done: true });
    expect(readFileSync(join(cwd, "out/sample.txt"), "utf8")).toBe("HELLO");
    expect(artifact_refs).toMatchObject([{ label: "copy" }]);
  });

  test("fails before any step when an input is missing", async () => {
    const result = await runWithFiles(shout, undefined, "gone.txt");
    expect(result).toMatchObject({
      calls: [],
      error: { code: "input_invalid", message: expect.stringContaining("gone.txt") },
    });
  });

  test("logs an output that no step wrote", async () => {
    expect(await runWithFiles(() => ({}))).toMatchObject({
      status: "succeeded",
      logs: [{ message: expect.stringContaining("outputsFiles.copy") }],
    });
  });

  test("writes nothing for a run whose output is invalid", async () => {
    const { cwd, error } = await runWithFiles((root) => shout(root).done);
    expect([error.code, readdirSync(cwd)]).toEqual(["output_invalid", ["in.txt"]]);
  });

  test("does not follow a link out of the workspace", async () => {
    const outside = join(folderWith({}), "outside");
    mkdirSync(outside);
    const { logs } = await runWithFiles(shout, (workspace) => symlinkSync(outside, join(workspace, "out")));
    expect([logs[0].message, readdirSync(outside)]).toEqual([expect.stringContaining("out of the workspace"), []]);
  });
});
