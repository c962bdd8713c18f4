import { defineDriver, defineTool, implementTool } from "perdure";
import { z } from "zod";

const tool = defineTool({
  id: "math.double",
  description: "Doubles a number.",
  inputSchema: z.object({ n: z.number() }),
  outputSchema: z.object({ doubled: z.number() }),
});

const driver = defineDriver({
  id: "math",
  name: "Math",
  description: "Arithmetic.",
  kind: "builtin",
  implements: [{ tool: tool.id }],
  implementations: [implementTool(tool, ({ input }) => ({ doubled: input.n * 2 }))],
});

export const double = { tool, candidates: [driver] };

export const header = {
  id: "w",
  inputSchema: z.object({ n: z.number(), names: z.array(z.string()).default([]) }),
};
