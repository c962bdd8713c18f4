import { expect, test } from "vitest";
import { compile } from "../support/compile.js";

const source = `
import { type GraphOutcome, type SubmittedGraph, TaskGraph, workflow } from "perdure";
import { expectTypeOf as expect } from "vitest";

const tasks = [{ id: "a", kind: "approval", prompt: "Go?" }] as const;
workflow({ id: "w" })
  .agent("plan", { adapter: "a", prompt: "Plan", outputSchema: TaskGraph })
  .graph("planned", { graph: (b) => b.steps.plan.output })
  .graph("plain", { graph: () => ({ name: "n", tasks: [{ id: "a", kind: "tool", tool: "t" }] }) })
  .graph("awaited", { graph: (b) => ({ ...b.steps.plan.output, continuation: "message" }) })
  .graph("left", { graph: () => ({ name: "n", tasks, continuation: "none" }) })
  .transform("t", ({ steps }) => {
    expect(steps.planned).toEqualTypeOf<GraphOutcome | SubmittedGraph>();
    expect(steps.plain).toEqualTypeOf<GraphOutcome>();
    expect(steps.awaited).toEqualTypeOf<GraphOutcome>();
    expect(steps.left).toEqualTypeOf<SubmittedGraph>();
  })
  // @ts-expect-error
  .graph("wrong", { graph: () => ({ name: "n", tasks: [{ id: "a", kind: "agent" }] }) });
`;

test("the builder types a graph step's output by its continuation", () => {
  expect(compile({ "graphs.ts": source })).toEqual([]);
});
