import type { Workflow } from "perdure";

const ask = (id: string) =>
  ({ kind: "agent", id, adapter: "anthropic/claude-sonnet-4-5", prompt: "Go.", maxOutputTokens: 1_000 }) as const;

const times = (id: string, count: (b: any) => number) =>
  ({
    kind: "map",
    id,
    over: (b: any) => Array.from({ length: count(b) }, (_, n) => n),
    body: () => ask("ask"),
  }) as const;

export const once: Workflow<any, any> = { id: "once", steps: [ask("ask")] };

export const inTurn: Workflow<any, any> = {
  id: "in-turn",
  steps: [{ kind: "loop", id: "on", while: () => true, maxIterations: 50, body: [ask("ask")] }],
};

export const atOnce: Workflow<any, any> = {
  id: "at-once",
  steps: [{ ...times("each", (b) => b.input), parallelism: 50 }],
};

const part: Workflow<any, any> = { id: "part", steps: [{ ...times("each", () => 3), parallelism: 3 }] };

/** Makes nine calls in three children, waits at a gate, and makes three more in a fourth. */
export const inChildren: Workflow<any, any> = {
  id: "in-children",
  steps: [
    {
      kind: "parallel",
      id: "all",
      branches: ["a", "b", "c"].map((id) => ({ id, steps: [{ kind: "subworkflow", id: "part", workflow: part }] })),
    },
    { kind: "approval", id: "pause", prompt: "Go on?" },
    { kind: "subworkflow", id: "last", workflow: part },
  ],
};

export const detaching: Workflow<any, any> = {
  id: "detaching",
  steps: [{ kind: "subworkflow", id: "later", workflow: inTurn, detach: true }],
};
