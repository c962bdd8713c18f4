import { defineDriver, defineTool, implementTool, ToolError } from "perdure";
import { z } from "zod";

const double = defineTool({
  id: "math.double",
  description: "Doubles a number",
  inputSchema: z.object({ n: z.number() }),
  outputSchema: z.number(),
});

export const math = defineDriver({
  id: "math",
  kind: "builtin",
  implements: [{ tool: "math.double" }],
  implementations: [
    implementTool(double, async ({ input: { n } }) => {
      if (n < 0) throw new ToolError({ code: "negative", message: "a secret-marker in an error" });
      return n * 2;
    }),
  ],
});

const route = { tool: double, candidates: [math] };
const call = (id: string, n: (b: any) => number) => ({ kind: "tool", id, ...route, input: (b: any) => ({ n: n(b) }) });
const note = (id: string) => ({ kind: "transform", id, compute: () => id });
const ask = {
  kind: "agent",
  id: "ask",
  adapter: "openai-compatible/llama",
  prompt: "A secret-marker in a prompt.",
  tools: [route],
  retry: { initialMs: 1 },
};

export const talk = { id: "talk", steps: [ask] };

export const coding = {
  id: "coding",
  steps: [{ kind: "agent", id: "work", adapter: "scripted", prompt: (b: any) => b.input }],
};

export const nested = {
  id: "nested",
  steps: [
    { kind: "group", id: "prepare", steps: [note("a"), note("b")] },
    { kind: "map", id: "each", over: () => [1, 2], shardSize: 1, body: () => call("twice", (b) => b.item) },
    {
      kind: "subworkflow",
      id: "inner",
      workflow: { id: "inner", steps: [ask, { kind: "approval", id: "sign", prompt: "Sign?" }] },
    },
    { kind: "parallel", id: "both", branches: ["x", "y"].map((id) => ({ id, steps: [call("last", () => 1)] })) },
  ],
};

export const failing = { id: "failing", steps: [call("bad", () => -1)] };

export const wide = {
  id: "wide",
  steps: [{ kind: "map", id: "each", over: () => Array.from({ length: 600 }, (_, n) => n), body: () => note("n") }],
};
