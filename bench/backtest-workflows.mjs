import { defineTool } from "perdure";
import { z } from "zod";

const increment = defineTool({
  id: "increment",
  description: "Adds one.",
  inputSchema: z.object({ n: z.number() }),
  execute: ({ input }) => input.n + 1,
});

export const fiveSteps = {
  id: "five-steps",
  steps: [0, 1, 2, 3, 4].map((index) => ({
    kind: "tool",
    id: `s${index}`,
    tool: increment,
    input: (b) => ({ n: index === 0 ? b.input : b.steps[`s${index - 1}`] }),
  })),
};
