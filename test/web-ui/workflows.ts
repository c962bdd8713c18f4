import { defineTool, defineWorkflow, ToolError } from "perdure";
import { z } from "zod";

const gate = { kind: "approval", id: "gate", prompt: "Go on?" } as const;

const fail = defineTool({
  id: "fail",
  description: "Fails.",
  inputSchema: z.object({}),
  execute: () => Promise.reject(new ToolError({ code: "outage", message: "it is down" })),
});

export const inTurn = defineWorkflow({
  id: "in-turn",
  steps: [
    gate,
    { kind: "approval", id: "timed", prompt: "Soon?", timeoutMs: 3_600_000 },
    { kind: "suspend", id: "paid", on: ["paid"] },
    { kind: "approval", id: "early", prompt: "Answered before it opens?" },
  ],
});

export const order = defineWorkflow({
  id: "order",
  steps: [
    { kind: "transform", id: "price", compute: () => 42 },
    { kind: "subworkflow", id: "payment", workflow: { id: "payment", steps: [gate] } },
  ],
});

export const many = defineWorkflow({
  id: "many",
  steps: [{ kind: "map", id: "each", over: () => [...Array(210).keys()], parallelism: 210, body: () => gate }],
});

export const long = defineWorkflow({
  id: "long",
  steps: [
    {
      kind: "group",
      id: "try",
      steps: [{ kind: "tool", id: "*it*", tool: fail, input: () => ({}), retry: { maxAttempts: 1 } }],
      catch: { steps: [{ kind: "transform", id: "instead", compute: () => 0 }] },
    },
    { kind: "agent", id: "ask", adapter: "anthropic/claude-sonnet-4-5", prompt: "Hello" },
    ...[...Array(40).keys()].map((n) => ({ kind: "transform", id: `t${n}`, compute: () => n }) as const),
    { kind: "map", id: "each", over: () => [1, 2], body: () => ({ kind: "transform", id: "same", compute: () => 1 }) },
    gate,
  ],
});
