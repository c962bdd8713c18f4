import { defineTool, implementTool, runWorkflow } from "perdure";
import { verifyResult } from "perdure/agents";
import { loadWorkflow, testRun } from "perdure/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { bundleProject } from "../../dist/worker/bundle/bundle-project.js";
import { loadProject } from "../../dist/worker/project/load-project.js";
import { useEndpoint } from "../agents/endpoint.js";
import { folderWith, manifest } from "../manifests/project.js";
import { factors, result } from "../results/replies.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { refund } from "./payments.driver.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);

describeHosts({ hosts: [inProcessHost(), temporal] }, (host) => {
  test("a tool with execute runs with no candidates, from a driver file too", async () => {
    expect(outputOf(await host.run(workflows.pay, { order: "A-1 😀" }))).toEqual({
      receipt: "8d90:A-1 😀",
      key: expect.stringMatching(/^[0-9a-f]{32}$/),
    });
  });

  test("a tool that only a body names is found, and its outputSchema is applied", async () => {
    expect(outputOf(await host.run(workflows.doubled, [1, 2]))).toEqual([2, 4]);
    const { error } = await host.run(workflows.doubled, [6]);
    expect(error).toMatchObject({ code: "output_invalid", data: { step: "each[0]/twice" } });
  });

  test("a body may not define a tool, since a worker would run the one of the top level in its place", async () => {
    expect((await host.run(workflows.inline)).error).toMatchObject({
      code: "invalid_workflow",
      message: expect.stringContaining('the tool "who" is defined in a body or a selector. Define it at the top level'),
    });
  });

  test("candidates that are given decide, and the tool may be one of them", async () => {
    expect(outputOf(await host.run(workflows.chosen))).toEqual({
      alone: "itself",
      replaced: "other",
      listed: "itself",
      pinned: "other",
      none: "no_route",
    });
  });

  test("an agent is shown the tool's fields, and calls it", async () => {
    model.play([{ toolCalls: [{ name: "payments_refund", input: { order: "A-1" } }] }, "Done."]);
    expect(outputOf(await host.run(workflows.help)).text).toBe("Done.");
    const [first, second] = model.requests;
    expect(JSON.stringify(first!.body.tools)).toContain('"required":["order"]');
    expect(second!.messages.at(-1)!.text).toContain("8d90:A-1");
  });

  test("a graph's tasks call such tools", async () => {
    const { tasks } = outputOf(await host.run(workflows.planned));
    expect([tasks.a.output.receipt, tasks.b.output]).toEqual(["8d90:G-1", 8]);
  });

  test("such a tool is a gate's hook", async () => {
    const run = await host.start(workflows.hooked);
    await run.gates("review");
    await run.approve({ approved: true });
    expect((await run.result()).logs.map(({ message }) => message)).toEqual(["review opened", "review closed"]);
  });

  test("such a tool is a result's verifier", async () => {
    model.play([result(factors(3, 5))]);
    expect(outputOf(await host.run(workflows.verified)).verdict).toBe("verified");
  });
});

test("verifyResult takes such a tool", async () => {
  const options = { workspace: import.meta.dirname, verifier: workflows.isFifteen };
  expect((await verifyResult(result(factors(3, 5)), options)).verdict).toBe("verified");
  expect((await verifyResult(result(factors(2, 5)), options)).ok).toBe(false);
});

test("a stub takes the calls of a tool with execute", async () => {
  const stubs = [implementTool(refund, () => ({ receipt: "stubbed", key: "" }))];
  const run = await testRun(workflows.pay, { input: { order: "A-1" }, stubs });
  expect([run.output.receipt, run.callsTo(refund)]).toEqual(["stubbed", [{ order: "A-1" }]]);
});

describe("loading", () => {
  const head = 'import { defineTool } from "perdure"; import { z } from "zod";';
  const tool = (execute: string) =>
    `defineTool({ id: "echo", description: "", inputSchema: z.any(), execute: ${execute} })`;

  test("a manifest names such a tool by its id", async () => {
    const folder = folderWith({
      "tools.ts": `${head} export const echo = ${tool("({ input }) => input.word")};`,
      "WORKFLOW.md": manifest("steps:\n  - { id: say, kind: tool, tool: echo, inputs: { word: hi } }"),
    });
    expect((await runWorkflow({ workflow: await loadWorkflow("sample", [folder]) })).output).toBe("hi");
  });

  test("a client with an id and an execute method is no tool, and its fields stay out of the bundle", async () => {
    const folder = folderWith({
      "db.driver.ts": `class Db { id = "main"; password = "hunter2hunter2"; self = this; execute() {} }
        export const db = new Db();
        export const plain = { id: "main", password: "hunter2hunter2", execute() {} };
        export const driver = { id: "main", kind: "sdk", implements: [], implementations: [] };`,
      "flow.ts": `import { driver } from "./db.driver.js"; export default { id: "w", name: driver.id, steps: [] };`,
    });
    const bundle = await bundleProject(await loadProject([folder]), {}, folder);
    expect(bundle).not.toContain("hunter2");
    expect(bundle).toContain("export db");
  });

  test.each([
    ["another function", tool("() => 2")],
    ["the same function and another schema", "defineTool({ ...first, inputSchema: z.string() })"],
  ])("a second tool of one id, with %s, is refused", async (_, second) => {
    const folder = folderWith({ "tools.ts": `${head} const first = ${tool("() => 1")}; ${second};` });
    await expect(loadWorkflow("any", [folder])).rejects.toThrow(
      /tools\.ts: two drivers have the id "echo"\. A tool with `execute` is a driver/,
    );
  });
});

describe("a tool that nothing can run", () => {
  const bare = defineTool({ id: "bare", description: "", inputSchema: z.any(), outputSchema: z.any() });
  const agent = { kind: "agent", id: "s", adapter: "a", prompt: "" };

  test.each([
    ["step 's'", { steps: [{ kind: "tool", id: "s", tool: bare, input: () => 1 }] }],
    [`step 's': "tools[0]"`, { steps: [{ ...agent, tools: [bare] }] }],
    [`step 's': "tools[1]"`, { steps: [{ ...agent, tools: [refund, { tool: bare }] }] }],
    [`step 's': "result.verifier"`, { steps: [{ ...agent, result: { verifier: bare } }] }],
    [`step 'g': "tools[0]"`, { steps: [{ kind: "graph", id: "g", graph: () => 1, tools: [bare] }] }],
    [`workflow: "gateHook"`, { steps: [], gateHook: bare }],
  ])("is invalid_workflow at %s, with both remedies", async (where, fields) => {
    await expect(runWorkflow({ workflow: { id: "w", ...fields } as any })).rejects.toMatchObject({
      code: "invalid_workflow",
      reason:
        `${where}: nothing can run the tool "bare". ` +
        'Give the tool an "execute" function, or list the drivers that implement it in "candidates"',
    });
  });
});
