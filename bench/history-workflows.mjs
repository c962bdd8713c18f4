import { defineTool } from "perdure";
import { z } from "zod";

export const plain = defineTool({
  id: "plain",
  description: "",
  inputSchema: z.object({}),
  outputSchema: z.any(),
  execute: () => 1,
});

export const gates = {
  id: "gates",
  steps: [
    {
      kind: "map",
      id: "each",
      over: (b) => [...Array(b.input).keys()],
      parallelism: 0,
      body: () => ({ kind: "approval", id: "gate", prompt: "Go?" }),
    },
  ],
};

const adapter = "anthropic/claude-sonnet-5-5";

export const rounds = {
  id: "rounds",
  steps: [{ kind: "agent", id: "ask", adapter, prompt: "Go.", tools: [plain], maxContinuations: 100 }],
};
