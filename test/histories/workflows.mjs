// The corpus: between them, these runs make every kind of command that the interpreter sends to Temporal.
import { defineDriver, defineTool, implementTool, ToolError } from "perdure";

const anything = { "~standard": { version: 1, vendor: "corpus", validate: (value) => ({ value }) } };

const echo = defineTool({
  id: "echo",
  description: "Gives its input, after failing as often as that says",
  inputSchema: anything,
  outputSchema: anything,
  idempotent: true,
});

const driver = defineDriver({
  id: "corpus",
  name: "Corpus",
  description: "",
  kind: "builtin",
  implements: [{ tool: "echo" }],
  implementations: [
    implementTool(echo, ({ input, attempt }) => {
      if (attempt <= (input.failures ?? 0)) throw new ToolError({ code: "flaky", message: "not yet", retryable: true });
      return input;
    }),
  ],
});

const call = (id, input, more) => ({ kind: "tool", id, tool: echo, candidates: [driver], input, ...more });

const map = (id, dispatch) => ({
  kind: "map",
  id,
  over: () => [1, 2, 3, 4],
  parallelism: 3,
  shardSize: dispatch === "activity" ? 2 : 4,
  body: (n) => call("item", () => n, { dispatch }),
});

const nested = { id: "nested", steps: [call("inner", () => "inner")] };

export const calls = {
  id: "calls",
  steps: [
    call("retried", () => ({ failures: 1 }), { retry: { maxAttempts: 2, initialMs: 1 } }),
    { kind: "transform", id: "large", compute: () => "x".repeat(40_000) },
    { kind: "subworkflow", id: "child", workflow: nested, input: (b) => b.steps.large },
    map("activities", "activity"),
    map("locals", "local"),
    map("batches", "batch"),
    { kind: "loop", id: "twice", maxIterations: 2, while: () => true, body: [call("turn", () => 0)] },
    { kind: "sleep", id: "pause", durationMs: 1 },
  ],
  output: (b) => [b.steps.child, b.steps.activities, b.steps.locals, b.steps.batches].join(" "),
};

export const gates = {
  id: "gates",
  steps: [
    { kind: "map", id: "each", over: () => [1], body: () => ({ kind: "approval", id: "gate", prompt: "Go on?" }) },
    { kind: "suspend", id: "paid", on: ["paid"] },
  ],
};

export const undone = {
  id: "undone",
  steps: [call("charge", () => 1, { compensate: call("refund", () => -1) }), call("ship", () => ({ failures: 99 }))],
};

/** Its selectors are recorded from the slow one on, and their records fill its history, so it continues as new. */
export const continued = {
  id: "continued",
  steps: [
    call("charge", () => 1, { compensate: call("refund", () => -1) }),
    {
      kind: "map",
      id: "stamped",
      over: () => [1],
      body: () => {
        const reference = Math.random();
        return call("book", () => reference);
      },
    },
    { kind: "transform", id: "slow", compute: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600) },
    {
      kind: "loop",
      id: "count",
      maxIterations: 60,
      while: () => true,
      body: [{ kind: "transform", id: "n", compute: (b) => (b.steps.n ?? 0) + 1 }],
    },
    { kind: "suspend", id: "paid", on: ["paid"] },
    call("ship", () => ({ failures: 99 })),
  ],
};

const keyed = defineTool({
  id: "keyed",
  description: "Gives its input, once at a time for each",
  inputSchema: { "~standard": { ...anything["~standard"], jsonSchema: { input: () => ({ type: "string" }) } } },
  limits: { key: String, concurrency: 1 },
  execute: async ({ input }) => input,
});

/** It takes every kind of permit, and its two turns wait for each other. */
export const tenant = {
  id: "tenant",
  tags: () => ({ customer: "acme" }),
  debounce: { key: () => "acme", ms: 1 },
  concurrency: { limit: 1 },
  steps: [
    {
      kind: "race",
      id: "first",
      branches: [
        { id: "call", steps: [{ kind: "tool", id: "keyed", tool: keyed, input: () => "acme" }] },
        { id: "gate", steps: [{ kind: "approval", id: "never", prompt: "Go on?", quorum: 2 }] },
      ],
    },
    {
      kind: "parallel",
      id: "turns",
      branches: ["a", "b"].map((id) => ({
        id,
        steps: [
          { kind: "agent", id, adapter: "anthropic/claude-sonnet-5-5", thread: "chat", prompt: id, tools: [keyed] },
        ],
      })),
    },
  ],
  finally: [call("tidy", (b) => b.outcome.status)],
};
