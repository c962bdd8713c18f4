// Each `@ts-expect-error` is followed by a part of the message that the compiler must give.
import { defineTool, implementTool, type Workflow, workflow } from "perdure";
import { z } from "zod";
import { double, header } from "./fixtures.js";

const start = workflow(header);
const one = start.transform("total", () => 1);
const each = { over: () => [1] };
const thrice = { maxIterations: 3, while: () => true };

// @ts-expect-error Property 'totl' does not exist on type '{ readonly total: number; }'. Did you mean 'total'?
one.transform("t", (b) => b.steps.totl);
// @ts-expect-error Property 'later' does not exist
start.transform("t", (b) => b.steps.later).transform("later", () => 1);
// @ts-expect-error Property 'm' does not exist
start.transform("t", (b) => b.input.m);
// @ts-expect-error the step id 'total' is already taken
one.transform("total", () => 2);
// @ts-expect-error the step id 'total' is already taken
one.group("g", (s) => s.transform("total", () => 2));
// @ts-expect-error the step id 'g' is already taken
one.group("g", (s) => s.transform("g", () => 2));
// @ts-expect-error the step id 'inner' is already taken
one.group("g", (s) => s.transform("inner", () => 2)).sleep("inner", { durationMs: 1 });
// @ts-expect-error the step id 'total' is already taken
one.step({ kind: "transform", id: "total", compute: () => 2 });

// @ts-expect-error Type 'string' is not assignable to type 'number'
start.tool("d", { ...double, input: () => ({ n: "1" }) });
// @ts-expect-error Property 'n' is missing
start.tool("d", { ...double, input: () => ({ m: 1 }) });
// @ts-expect-error 'timeout' does not exist
start.tool("d", { ...double, input: () => ({ n: 1 }), timeout: 5 });

// @ts-expect-error Type 'number' is not assignable to type 'readonly unknown[]'
one.map("m", { over: (b) => b.steps.total, body: (s) => s });
// @ts-expect-error Property 'inner' does not exist
start.map("m", { ...each, body: (s) => s.transform("inner", () => 1) }).transform("t", (b) => b.steps.inner);
// @ts-expect-error Property 'item' does not exist
start.transform("t", (b) => b.item);
// @ts-expect-error an item or a parallel branch cannot end the workflow
start.map("m", { ...each, body: (s) => s.group("g", (s) => s.end("stop")) });
// @ts-expect-error an item or a parallel branch cannot end the workflow
start.parallel("p", { left: (s) => s.end("stop") });
// @ts-expect-error Property 'l' does not exist
start.parallel("p", { left: (s) => s.transform("l", () => 1), right: (s) => s.transform("r", (b) => b.steps.l) });
start.pipeline("p", {
  ...each,
  // @ts-expect-error Property 'trim' does not exist on type 'number'
  stages: (p) => p.stage((s, n) => s.transform("a", () => n)).stage((s, _n, _i, prev) => s.transform("b", prev.trim)),
});

start.pipeline("p", {
  ...each,
  // @ts-expect-error the step id 'a' is already taken
  stages: (p) => p.stage((s) => s.transform("a", () => 1)).stage((s) => s.transform("a", () => 2)),
});

const drafted = start.agent("draft", { adapter: "a", prompt: "Write." });
// @ts-expect-error Property 'output' does not exist
drafted.transform("t", (b) => b.steps.draft.output);
// @ts-expect-error Did you mean '"draft"'?
drafted.agent("again", { sessionRef: "drafft", prompt: "Again." });
// @ts-expect-error is missing
start.agent("a", { prompt: "Write." });
// @ts-expect-error 'temprature' does not exist in type 'AgentSettings
start.agent("a", { adapter: "a", prompt: "Write.", settings: { temprature: 0 } });

const sided = start.branch("if", { cond: () => true, then: (s) => s.transform("maybe", () => 1) });
// @ts-expect-error 'b.steps.maybe' is possibly 'undefined'
sided.transform("t", (b) => b.steps.maybe + 1);
// @ts-expect-error Type 'void' is not assignable
start.branch("if", { cond: () => true, then: () => {} });

// @ts-expect-error 'b.steps.n' is possibly 'undefined'
start.loop("l", (s) => s.transform("n", () => 1), { maxIterations: 3, while: (b) => b.steps.n < 3 });
// @ts-expect-error Property 'maxIterations' is missing
start.loop("l", (s) => s.transform("n", () => 1), { while: () => true });
// @ts-expect-error the step 'n' does not give what previous() declares
start.loop("l", (s) => s.previous<{ n: string }>().transform("n", () => 1), thrice);
// @ts-expect-error previous() declares 'm', which is no step of this loop
start.loop("l", (s) => s.previous<{ m: number }>().transform("n", () => 1), thrice);

// @ts-expect-error Type 'number' is not assignable to type 'string'
start.approval("a", { prompt: "Go?", valueSchema: z.string(), value: () => 1 });
// @ts-expect-error Property 'euros' does not exist
start.suspend("s", { on: ["paid"], payloadSchema: z.object({ cents: z.number() }), output: (r) => r.payload.euros });
// @ts-expect-error is not assignable
start.sleep("s", { durationMs: 1, until: new Date() });

const needsText = workflow({ id: "child", inputSchema: z.string() }).transform("t", (b) => b.input);
// @ts-expect-error Property 'input' is missing
start.subworkflow("s", { workflow: needsText });
// @ts-expect-error Type 'number' is not assignable to type 'string'
start.subworkflow("s", { workflow: needsText, input: (b) => b.input.n });

// @ts-expect-error Property 'total' does not exist
one.catch((s) => s.transform("c", (b) => b.steps.total));
// @ts-expect-error Property 'c' does not exist
one.catch((s) => s.transform("c", () => 2)).transform("t", (b) => b.steps.c);
// @ts-expect-error Property 'error' does not exist
one.transform("t", (b) => b.error);
// @ts-expect-error Property 'catch' does not exist
start.catch();
// @ts-expect-error Property 'returns' does not exist
start.group("g", (s) => s.transform("t", () => 1).returns());

const givesText = workflow({ id: "w", outputSchema: z.string() }).transform("t", () => 1);
// @ts-expect-error Type 'number' is not assignable to type 'string'
givesText.returns((b) => b.steps.t);
// @ts-expect-error is missing the following properties
start satisfies Workflow;

const about = { id: "t", description: "", inputSchema: z.string() };
// @ts-expect-error Property 'candidates' is missing
start.tool("d", { tool: double.tool, input: () => ({ n: 1 }) });
// @ts-expect-error Type 'string' is not assignable to type 'number
defineTool({ ...about, outputSchema: z.number(), execute: ({ input }) => input });
// @ts-expect-error Type 'string' is not assignable to type 'number
implementTool(defineTool({ ...about, execute: ({ input }) => input.length }), () => "long");

// @ts-expect-error Property 'candidates' is missing
start.agent("a", { adapter: "any", prompt: "", tools: [{ tool: double.tool }] });
