import {
  type DriverCard,
  defineTool,
  type InputOf,
  implementTool,
  type OutputOf,
  type TolerantFanOutResult,
  type ToolCall,
  type ToolEntry,
  type ToolRoute,
  type Workflow,
  workflow,
} from "perdure";
import { expectTypeOf as expect } from "vitest";
import { z } from "zod";
import { double, header } from "./fixtures.js";

const start = workflow(header);

// A workflow takes what its schema accepts, and its selectors see what the schema gives.
const doubling = start.tool("d", { ...double, input: (b) => ({ n: b.input.n }) });
doubling satisfies Workflow;
expect<InputOf<typeof doubling>>().toEqualTypeOf<{ n: number; names?: string[] | undefined }>();
expect<OutputOf<typeof doubling>>().toEqualTypeOf<{ doubled: number }>();
doubling.transform("t", (b) => {
  expect(b.input).toEqualTypeOf<{ n: number; names: string[] }>();
  expect(b.steps.d).toEqualTypeOf<{ doubled: number }>();
  expect(b.run.id).toBeString();
});
workflow({ id: "w" }).transform("t", (b) => expect(b.input).toBeUnknown());

// returns and outputSchema
const returning = doubling.returns((b) => [b.steps.d.doubled]);
expect(returning).toExtend<Workflow<InputOf<typeof doubling>, number[]>>();
const parsing = workflow({ id: "w", outputSchema: z.string().transform(Number) })
  .transform("t", () => "1")
  .returns((b) => b.steps.t);
expect<OutputOf<typeof parsing>>().toBeNumber();

// agent
start
  .agent("draft", { adapter: "anthropic/any", prompt: (b) => b.input.names.join(), tools: [double] })
  .agent("grade", {
    sessionRef: "draft",
    prompt: (b) => b.steps.draft.text,
    outputSchema: z.object({ score: z.number() }),
  })
  .loop("chat", (s) => s.agent("turn", { adapter: (b) => b.run.id, sessionRef: "turn", prompt: "Go on." }), {
    maxIterations: 2,
    while: (b) => b.steps.turn?.text !== "done",
  })
  .transform("t", (b) => {
    expect(b.steps.draft).toEqualTypeOf<{ sessionId: string; text: string }>();
    expect(b.steps.grade).toEqualTypeOf<{ sessionId: string; output: { score: number } }>();
  });

// map
start
  .map("each", {
    over: (b) => b.input.names,
    parallelism: 4,
    body: (s, item, index, outer) =>
      s
        .tool("d", { ...double, input: (b) => ({ n: item.length + index + outer.input.n + b.item.length + b.index }) })
        .transform("t", (b) => b.steps.d.doubled > 1),
  })
  .map("tolerant", {
    over: (b) => b.steps.each,
    onError: "collect",
    body: (s) =>
      s.map("inner", {
        over: () => [new Date()],
        body: (s) => s.transform("t", (b) => b.item.getTime()),
      }),
  })
  .transform("t", (b) => {
    expect(b.steps.each).toEqualTypeOf<boolean[]>();
    expect(b.steps.tolerant).toEqualTypeOf<TolerantFanOutResult<number[], boolean>>();
  });

// pipeline
start
  .pipeline("line", {
    over: (b) => b.input.names,
    stages: (p) =>
      p
        .stage((s, item, _index, prev) => {
          expect(prev).toBeUndefined();
          return s.tool("d", { ...double, input: () => ({ n: item.length }) });
        })
        .stage((s, item, index, prev) => s.transform("label", () => `${item.trim()} ${index + prev.doubled}`))
        .stage((s, _item, _index, prev) => s.transform("parts", (b) => prev.split(" ", b.steps.d.doubled))),
  })
  .transform("t", (b) => expect(b.steps.line).toEqualTypeOf<string[][]>());

// parallel
start
  .parallel("both", {
    left: (s) => s.transform("l", (b) => b.input.n).transform("l2", (b) => [b.steps.l]),
    right: (s) => s.transform("r", () => "r"),
  })
  .transform("t", (b) => {
    expect(b.steps.both).toEqualTypeOf<{ left: number[]; right: string }>();
    expect(b.steps.l).toBeNumber();
    expect(b.steps.r).toBeString();
  });

// branch: a step of one side is optional, and one that both sides have is not.
start
  .branch("side", {
    cond: (b) => b.input.n > 1,
    then: (s) => s.transform("only", () => true).transform("shared", () => 1),
    otherwise: (s) => s.transform("shared", () => "s"),
  })
  .branch("half", { cond: () => true, then: (s) => s.transform("h", () => 1) })
  .transform("t", (b) => {
    expect(b.steps.only).toEqualTypeOf<boolean | undefined>();
    expect(b.steps.shared).toEqualTypeOf<number | string>();
    expect(b.steps.side).toEqualTypeOf<number | string>();
    expect(b.steps.half).toEqualTypeOf<number | undefined>();
  });

// loop
start
  .loop(
    "grow",
    (s) =>
      s
        .previous<{ d: { doubled: number } }>()
        .tool("d", { ...double, input: (b) => ({ n: b.steps.d?.doubled ?? b.input.n }) })
        .transform("big", (b) => b.steps.d.doubled > 100),
    { maxIterations: 9, while: (b, iteration) => !b.steps.big && iteration < 5 },
  )
  .transform("t", (b) => {
    expect(b.steps.d).toEqualTypeOf<{ doubled: number } | undefined>();
    expect(b.steps.grow).toEqualTypeOf<boolean | undefined>();
  });

// approval
start
  .approval("bare", { prompt: "Go?" })
  .approval("shown", { prompt: (b) => `${b.input.n}?`, value: (b) => b.input.names })
  .approval("edited", {
    prompt: "Go?",
    valueSchema: z.object({ text: z.string().default("") }),
    value: () => ({ text: "draft" }),
    onApprove: (s) => s.transform("sent", (b) => b.steps.edited.value.text),
    onReject: (s) => s.transform("filed", (b) => b.steps.edited.note),
  })
  .transform("t", (b) => {
    expect(b.steps.bare.approved).toBeBoolean();
    expect(b.steps.bare.value).toBeUnknown();
    expect(b.steps.shown.value).toEqualTypeOf<string[]>();
    expect(b.steps.edited.value).toEqualTypeOf<{ text: string }>();
    expect(b.steps.sent).toEqualTypeOf<string | undefined>();
  });

// suspend
start
  .suspend("raw", { on: ["ping"] })
  .suspend("paid", { on: ["paid"], key: (b) => b.input.n, payloadSchema: z.object({ cents: z.number() }) })
  .suspend("which", { on: ["yes", "no"], payloadSchema: z.number(), output: (received) => received })
  .transform("t", (b) => {
    expect(b.steps.raw).toBeUnknown();
    expect(b.steps.paid).toEqualTypeOf<{ cents: number }>();
    expect(b.steps.which).toEqualTypeOf<{ event: "yes" | "no"; payload: number }>();
  });

// sleep, group, subworkflow and a plain step
start
  .sleep("nap", { durationMs: (b) => b.input.n })
  .sleep("night", { until: new Date() })
  .group("g", (s) => s.transform("inner", () => 1))
  .subworkflow("inherits", { workflow: returning })
  .subworkflow("given", { workflow: doubling, input: (b) => ({ n: b.steps.inner }) })
  .step({ kind: "transform", id: "plain", compute: () => 1 })
  .transform("t", (b) => {
    expect(b.steps.night).toBeUndefined();
    expect(b.steps.g).toBeNumber();
    expect(b.steps.inherits).toEqualTypeOf<number[]>();
    expect(b.steps.given).toEqualTypeOf<{ doubled: number }>();
    expect(b.steps.plain).toBeUnknown();
  });

// end: its output joins the workflow's, and the other side of its branch is certain.
const ending = start
  .branch("guard", {
    cond: (b) => b.input.n === 0,
    then: (s) => s.end("empty", { output: () => "nothing to do" }),
    otherwise: (s) => s.transform("n", (b) => b.input.n),
  })
  .branch("limit", {
    cond: (b) => b.steps.n > 9,
    then: (s) => s.end("refuse", { error: { code: "too_big", message: (b) => b.steps.n.toFixed() } }),
  })
  .returns((b) => b.steps.n);
expect<OutputOf<typeof ending>>().toEqualTypeOf<number | string>();

// catch and compensate
doubling
  .compensate((s) => s.tool("undo", { ...double, input: (b) => ({ n: -b.steps.d.doubled }) }))
  .catch((s) => s.transform("why", (b) => b.error.code), { codes: ["timeout"] })
  .group("g", (s) => s.transform("inner", () => 1))
  .catch((s) => s.transform("fallback", (b) => b.steps.inner ?? 0))
  .transform("t", (b) => {
    expect(b.steps.d).toEqualTypeOf<{ doubled: number } | string>();

    expect(b.steps.inner).toEqualTypeOf<number | undefined>();
    expect(b.steps.g).toBeNumber();
  });

// An id that is computed takes no other id's place.
declare const computed: string;
start
  .transform(computed, () => 1)
  .transform(`step-${computed}`, () => 1)
  .transform("step-a", () => 1);

// A tool with execute needs no candidates, and its output is that of execute unless it has an outputSchema.
const about = { id: "t", description: "", inputSchema: z.object({ n: z.number().default(1) }) };
const inferred = defineTool({ ...about, execute: async ({ input }) => ({ half: input.n / 2 }) });
const parsed = defineTool({ ...about, outputSchema: z.enum(["a"]).transform(Number), execute: () => "a" as const });
start
  .tool("inferred", { tool: inferred, input: () => ({}) })
  .tool("parsed", { tool: parsed, input: (b) => ({ n: b.steps.inferred.half }) })
  .agent("both", { adapter: "any", prompt: "", tools: [inferred, { tool: parsed }] })
  .transform("t", (b) => {
    expect(b.steps.inferred).toEqualTypeOf<{ half: number }>();
    expect(b.steps.parsed).toBeNumber();
  });

// A route that has the public type can be read, and spread into a step.
declare const route: ToolRoute;
expect(route.candidates.map(({ id }) => id)).toEqualTypeOf<string[]>();
start.tool("routed", { ...route, input: () => 1 }).agent("asks", { adapter: "any", prompt: "", tools: [route] });

// What execute returns keeps its literal types where the outputSchema needs them.
const outputSchema = z.object({
  status: z.enum(["ok", "failed"]),
  pair: z.tuple([z.string(), z.number()]),
  all: z.array(z.number()),
});

defineTool({ ...about, outputSchema, execute: async ({ input }) => ({ status: "ok", pair: ["a", input.n], all: [] }) });
defineTool({ ...about, outputSchema, execute: ({ attempt }) => ({ status: "ok", pair: ["a", 1], all: [attempt] }) });

// A unit test's own call needs no `attach`, and an implementation can count on one.
const byHand: ToolCall<{ n: number }> = {
  ...{ input: { n: 1 }, context: undefined, signal: new AbortController().signal, idempotencyKey: "key", attempt: 1 },
  ...{ log() {}, artifact() {} },
};
implementTool(double.tool, ({ input, attach }) => {
  attach({ mediaType: "text/plain", data: new Uint8Array() });
  return { doubled: input.n * 2 };
}).execute(byHand);

// An agent's entries know their tool's or workflow's input and output.
const length = defineTool({
  id: "length",
  description: "",
  inputSchema: z.object({ text: z.string().default("") }),
  approval: { when: (input) => expect(input).toEqualTypeOf<{ text: string }>() },
  execute: ({ input }) => input.text.length,
});
declare const server: DriverCard;
declare const listed: ToolEntry[];
start
  .agent("lead", {
    adapter: "any",
    prompt: "",
    details: true,
    tools: [
      length,
      { tool: length, endsTurn: true, toModelOutput: (output) => expect(output).toBeNumber() },
      { ...double, approval: { when: (input) => expect(input).toEqualTypeOf<{ n: number }>() } },
      { workflow: doubling, toModelOutput: (output) => output.doubled, approval: { when: ({ n }) => n > 1 } },
      { workflow: returning, toModelOutput: (output) => expect(output).toEqualTypeOf<number[]>() },
      { mcp: server, approval: { when: (input, tool) => tool.mutates && input.path !== "" } },
    ],
  })
  .agent("selects", {
    adapter: "any",
    prompt: "",
    tools: (b) => [length, { workflow: doubling, toModelOutput: ({ doubled }) => doubled + b.input.n }],
  })
  .agent("chooses", {
    adapter: "any",
    prompt: "",
    tools: (b) => (b.input.n > 1 ? [length, { workflow: doubling }] : []),
  })
  .agent("swaps", {
    adapter: "any",
    prompt: "",
    tools: (b) => (b.input.n ? [{ tool: length }] : [{ workflow: doubling }, double]),
  })
  .agent("spreads", {
    adapter: "any",
    prompt: "",
    tools: (b) => [double, ...(b.input.n ? [{ workflow: doubling }] : [])],
  })
  .agent("mixes", { adapter: "any", prompt: "", tools: [...[double, length], { workflow: doubling }, ...listed] })
  .agent("lists", { adapter: "any", prompt: "", tools: listed })
  .agent("maps", { adapter: "any", prompt: "", tools: [doubling, returning].map((workflow) => ({ workflow })) })
  .tool("asks", { tool: length, input: () => ({}), approval: { when: ({ text }) => text.length > 3 } })
  .transform("t", (b) => {
    expect(b.steps.lead.text).toBeString();
    expect(b.steps.lead.toolCalls.map(({ tool }) => tool)).toEqualTypeOf<string[]>();
    expect(b.steps.lead.usage.input_tokens).toBeNumber();
    expect(b.steps.selects).toEqualTypeOf<{ sessionId: string; text: string }>();
  });
const mixed = [length, double, { workflow: doubling }];
start.agent("a", { adapter: "any", prompt: "", tools: mixed });

// A race's output narrows by its winner, and a branch that ends the workflow is not among the winners.
start
  .race("r", {
    count: (s) => s.transform("n", () => 1),
    name: (s) => s.transform("text", () => "a"),
    out: (s) => s.end("stop"),
  })
  .transform("t", ({ steps: { r, n } }) => {
    expect(r.winner).toEqualTypeOf<"count" | "name">();
    if (r.winner === "count") expect(r.output).toBeNumber();
    else expect(r.output).toBeString();
    expect(n).toEqualTypeOf<number | undefined>();
  });

// A catch that rethrows binds nothing in its step's place.
doubling
  .catch((s) => s.transform("alert", () => "sent"), { rethrow: true })
  .transform("t", (b) => expect(b.steps.d).toEqualTypeOf<{ doubled: number }>());

// A finally reads the outcome, and cannot count on any step.
const closed = doubling
  .returns((b) => b.steps.d.doubled)
  .finally((s) =>
    s.transform("t", (b) => {
      expect(b.steps.d).toEqualTypeOf<{ doubled: number } | undefined>();
      if (b.outcome.status === "succeeded") expect(b.outcome.output).toBeNumber();
      if (b.outcome.status === "failed") expect(b.outcome.error.code).toBeString();
    }),
  );
expect<OutputOf<typeof closed>>().toBeNumber();

// A detached subworkflow gives its run's id in place of its output.
start
  .subworkflow("sent", { workflow: doubling, detach: true })
  .transform("t", (b) => expect(b.steps.sent).toEqualTypeOf<{ runId: string }>());
