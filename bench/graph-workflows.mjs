import { defineDriver, defineTool, implementTool, workflow } from "perdure";
import { z } from "zod";

const increment = defineTool({
  id: "increment",
  description: "Adds one",
  inputSchema: z.number(),
  outputSchema: z.number(),
});

const arithmetic = defineDriver({
  id: "arithmetic",
  name: "Arithmetic",
  description: "Does next to nothing, so that what is timed is the graph",
  kind: "builtin",
  implements: [{ tool: increment.id }],
  implementations: [implementTool(increment, ({ input }) => input + 1)],
});

export const benchGraph = workflow({ id: "bench-graph" }).graph("graph", {
  graph: (b) => b.input,
  tools: [{ tool: increment, candidates: [arithmetic] }],
});
