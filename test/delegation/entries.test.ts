import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool, runWorkflow, workflow } from "perdure";
import { expect, test } from "vitest";
import { z } from "zod";
import { outlineWorkflow } from "../../dist/cli/diagram/outline-steps.js";
import { loadProject } from "../../dist/worker/project/load-project.js";
import { agent, ask, CLAUDE_PRICE, follow, lines, runSteps, useEndpoint } from "../agents/endpoint.js";
import { scratchFolder } from "../server/processes.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { files } from "./files.js";
import { call, calls, meeting, resultsIn, useLog, workflowsFile } from "./support.js";
import { book, look } from "./tools.driver.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();
const log = useLog();

describeHosts({ hosts: [inProcessHost(), temporalHost(workflowsFile)] }, (host) => {
  const refunding = (...amounts: string[]) => calls(...amounts.map((dollars): any => ["refund", { dollars }]));

  test("a tool's `when` sees the parsed input, only its approvers count, and one that throws lets nothing through", async () => {
    model.play([refunding("100", "lots", "101"), "Done."]);
    const run = await host.start(workflows.refunds);
    const { metadata } = await run.gates("reply/refund[2]");
    expect(metadata.pending).toMatchObject([{ approvers: ["finance"], value: { dollars: "101" } }]);
    await run.approve({ approved: true, who: "intern" });
    await run.until(({ logs }) => logs.some(({ message }) => message.includes("refused")));
    expect(log()).toEqual(["refund 10000"]);
    await run.approve({ approved: true, role: "finance" });
    await run.result();
    expect(log()).toEqual(["refund 10000", "refund 10100"]);
    expect(resultsIn(model.requests[1])[1]).toBe("step_failed: that is no amount");
  });

  test("an entry's approval takes the place of the tool's, and rejects at its timeout", async () => {
    model.play([refunding("1", "2"), "Done."]);
    await host.run(workflows.strictRefunds);
    expect(log()).toEqual(["refund 100"]);
    expect(resultsIn(model.requests[1])[1]).toBe("approval_rejected: rejected by timeout: no decision within 50 ms");
  });

  test("a tool step asks only when its tool says so", async () => {
    outputOf(await host.run(workflows.refundStep, "5"));
    const run = await host.start(workflows.refundStep, "500");
    await run.gates("refund");
    await run.approve({ approved: false, role: "finance" });
    expect((await run.result()).error?.code).toBe("approval_rejected");
    expect(log()).toEqual(["refund 500"]);
  });

  test("a call that succeeds ends the turn, the model reads toModelOutput, and details has the real outputs", async () => {
    model.play([
      calls(["book", {}], ["look", { what: "a" }]),
      { text: "Passing you on.", ...calls(["book", { what: "b" }], ["nothing", {}]) },
      "An expert here.",
    ]);
    const { triage, expert } = outputOf(await host.run(workflows.handOff));
    expect(triage).toMatchObject({ text: "Passing you on.", stop_reason: "tool_calls" });
    expect(triage.toolCalls).toEqual(
      [
        { tool: "book", input: {}, error: { code: "input_invalid", message: expect.stringContaining("what") } },
        { tool: "look", input: { what: "a" }, output: { id: "look", what: "a", secret: "hunter2" } },
        { tool: "book", input: { what: "b" }, output: { id: "book", what: "b", secret: "hunter2" } },
        { tool: "nothing", input: {}, error: { code: "no_route", message: expect.stringContaining("look, book") } },
      ].map((each) => ({ id: expect.any(String), ...each })),
    );
    const { input_tokens, output_tokens } = triage.usage;
    expect(input_tokens).toBeGreaterThan(0);
    expect(triage.cost_usd).toBeCloseTo(
      (input_tokens * CLAUDE_PRICE.input + output_tokens * CLAUDE_PRICE.output) / 1e6,
    );
    expect(expert).toEqual({ sessionId: triage.sessionId, text: "An expert here." });
    expect(resultsIn(model.requests[2])[1]).toBe("found a");
    expect(lines(model.requests[2])?.filter((line) => line.startsWith("user"))).toEqual(["user: Help."]);
  });
});

test("calls overlap up to toolConcurrency, and one that mutates overlaps with no other", async () => {
  const events: string[] = [];
  const meetings: Record<string, () => Promise<void>> = { a: meeting(3), c: meeting(2) };
  let running = 0;
  let most = 0;
  const timed = (id: string, mutates: string[]) =>
    defineTool({
      ...{ id, description: "", inputSchema: z.object({ n: z.string() }), mutates },
      async execute({ input: { n } }) {
        events.push(`+${n[0]}`);
        most = Math.max(most, ++running);
        await meetings[n[0]!]?.();
        running--;
        events.push(`-${n[0]}`);
        return n;
      },
    });
  const order = ["a1", "a2", "a3", "a4", "w1", "x1", "c1", "c2"];
  model.play([calls(...order.map((n): any => [/[wx]/.test(n) ? "write" : "read", { n }])), "Done."]);
  await ask({ tools: [timed("read", []), timed("write", ["it"])], toolConcurrency: 3 });
  expect(events.slice(8).join("")).toBe("+w-w+x-x+c+c-c-c");
  expect(most).toBe(3);
  expect(resultsIn(model.requests[1])).toEqual(order);
});

test("a toModelOutput that throws fails the step, and no later turn is shown the output", async () => {
  model.play([call("look", { what: "a" }), "Sorry."]);
  const tools = [{ tool: look, toModelOutput: (output: any) => output.no.such }];
  const { steps } = await runSteps([agent({ tools, catch: { steps: [follow("again")] } })]);
  expect(steps[0]).toMatchObject({ status_detail: "caught", error: { code: "step_failed" } });
  expect(resultsIn(model.requests[1])).toEqual(["The call succeeded, but its result cannot be shown."]);
});

test.each([undefined, "yes"])("a `when` that gives %s lets nothing through", async (verdict) => {
  model.play([call("book", { what: "a" }), "Done."]);
  await ask({ tools: [{ tool: book, approval: { when: () => verdict as never } }] });
  expect(resultsIn(model.requests[1])[0]).toMatch(/^step_failed: "approval.when" must give true or false/);
  expect(log()).toEqual([]);
});

const named = (id: string) => workflow({ id, inputSchema: z.object({}) }).transform("t", () => 1);
const bare = workflow({ id: "bare" }).transform("t", () => 1);

test.each<[object, string]>([
  [{ tools: [{ workflow: bare }] }, 'the workflow "bare" is in "tools", so it needs an "inputSchema"'],
  [{ tools: () => [{ workflow: bare }] }, 'the workflow "bare" is in "tools", so it needs an "inputSchema"'],
  [{ tools: [look, { workflow: named("look") }] }, '"look": the tool "look" of tools[0] and the workflow "look" of'],
  [{ tools: [{ workflow: named("a.b") }, { workflow: named("a_b") }] }, 'two tools have the name "a_b"'],
  [{ tools: () => [look, book, look] }, 'two tools have the name "look"'],
  [{ tools: [look, { ...book, id: "look" }] }, '"look": the tool "look" of tools[0] and the tool "look" of tools[1]'],
  [{ tools: [named("w")] }, '"tools[0]": to offer a workflow, write { workflow }'],
  [{ tools: () => [{ workflow: { ...named("w"), steps: [{ id: "x" }] } }] }, `step 'ask/x': "kind" is missing`],
  [{ tools: [{ workflow: { ...named("w"), steps: [{ id: "x" }] } }] }, `step 'ask/x': "kind" is missing`],
  [{ tools: () => look }, '"tools" must give an array'],
  [{ tools: () => [{ tool: look, endTurn: true }] }, 'unknown field "tools[0].endTurn"'],
  [{ tools: [{ mcp: look }] }, '"tools[0].mcp" must be what mcpDriver gives'],
  [{ tools: [{ tool: look, approval: { approver: ["a"] } }] }, "Fields: when, approvers, timeoutMs"],
  [{ tools: () => [{ tool: look, endsTurn: true }], outputSchema: z.string() }, 'no reply for "outputSchema"'],
  [{ toolConcurrency: 0 }, '"toolConcurrency" must be an integer, 1 or more'],
])("bad tools fail by name, before any spend: %#", async (fields, message) => {
  model.play([]);
  const { error } = await ask(fields);
  expect(error?.message).toContain(message);
  expect(error?.message).toContain("'ask");
  expect(model.requests).toEqual([]);
});

test("plain tools whose names would be the same still get a suffix", async () => {
  model.play(["Done."]);
  await ask({ tools: [{ ...look, id: "a.b" }, { ...look, id: "a_b" }, look, look] });
  expect(model.requests[0]?.tools).toEqual(["a_b", "a_b_2", "look", "look_2"]);
});

function project(name: string, source: string) {
  const file = join(scratchFolder(), name);
  writeFileSync(file, `import { defineTool, workflow } from "perdure"; import { z } from "zod"; ${source}`);
  return loadProject([file]);
}

test("a project loads with a step whose tools cannot be offered, and warns of it", async () => {
  const source = `export const w = workflow({ id: "w" })
    .agent("ask", { adapter: "a", prompt: "", tools: [{ workflow: { id: "bare", steps: [] } }] });`;
  expect((await project("w.ts", source)).warnings).toEqual([
    expect.stringContaining(`the workflow "w": step 'ask' will fail: the workflow "bare" is in "tools"`),
  ]);
});

test.each([
  ["approval: { when: (n) => n > 1 }", 'a copy of the tool "pay" with another "approval.when"'],
  ["toModelOutput: () => 1", 'the tool "pay" with a "toModelOutput"'],
])("a driver file may not export a tool with %s, which the sandbox would lose", async (field, message) => {
  const source = `const pay = defineTool({ id: "pay", inputSchema: z.number(), approval: { when: (n) => n > 9 }, execute() {} });
    export const other = { ...pay, ${field} };`;
  await expect(project("pay.driver.ts", source)).rejects.toThrow(message);
});

test.each([
  ["auto", "5", []],
  ["auto", "500", [["finance"]]],
  ["always", "5", [["finance"]]],
])("a manifest with approval %s keeps a tool's approvers, and asks no less: $%s", async (approval, dollars, asked) => {
  const file = join(scratchFolder(), "WORKFLOW.md");
  const step = { id: "pay", kind: "tool", tool: "refund", approval, inputs: { dollars } };
  const header = { name: "Pay", id: "pay", description: "Pays.", version: "1.0.0" };
  const manifest = { ...header, inputs: { type: "object" }, outputs: {}, steps: [step] };
  writeFileSync(file, `---\n${JSON.stringify(manifest)}\n---\n`);
  const { workflows } = await loadProject([file, new URL("./tools.driver.ts", import.meta.url).pathname]);
  const seen: unknown[] = [];
  const approve = ({ approvers }: any) => ({ approved: seen.push(approvers) > 0, role: "finance" });
  await runWorkflow({ workflow: workflows[0]!.workflow, input: {}, approve });
  expect([seen, log()]).toEqual([asked, [`refund ${dollars}00`]]);
});

test("a diagram names the workflows and the servers that an agent may call", () => {
  const steps = [agent({ adapter: "m", tools: [look, { workflow: bare }, { mcp: files }] })];
  const [box] = outlineWorkflow({ id: "w", steps });
  expect(box?.detail).toBe("m, calls bare, MCP files");
});
