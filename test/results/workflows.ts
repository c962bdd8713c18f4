import { type AgentStep, defineDriver, defineTool, defineWorkflow, implementTool, workflow } from "perdure";
import { z } from "zod";

const tool = defineTool({
  id: "check-factors",
  description: "Checks that the factors multiply to 91.",
  inputSchema: z.object({ witness: z.object({ data: z.array(z.number()) }), body: z.string() }),
  outputSchema: z.object({ valid: z.boolean(), reason: z.string().optional() }),
});

export const arithmetic = defineDriver({
  id: "arithmetic",
  name: "Arithmetic",
  description: "Multiplies.",
  kind: "builtin",
  implements: [{ tool: tool.id }],
  implementations: [
    implementTool(tool, ({ input }) => {
      const product = input.witness.data.reduce((a, b) => a * b, 1);
      return { valid: product === 91, reason: `the product is ${product}` };
    }),
  ],
});

export const verifier = { tool, candidates: [arithmetic] };

export const report = (fields: Partial<AgentStep> = {}): AgentStep => ({
  kind: "agent",
  id: "report",
  adapter: "anthropic/claude-sonnet-4-5",
  prompt: "What is the profit?",
  result: true,
  ...fields,
});

export const reports = defineWorkflow({
  id: "reports",
  steps: [
    {
      kind: "map",
      id: "each",
      over: () => ["north", "south"],
      body: () => report({ prompt: (b) => `Report on the ${b.item}.`, result: { verifier }, cacheable: true }),
    },
  ],
});

export const conversation = defineWorkflow({
  id: "conversation",
  steps: [report(), report({ id: "revise", sessionRef: "report", prompt: "Now in cents." })],
});

/** Compiles only if the builder knows what a step with `result` binds. */
export const built = workflow({ id: "built" })
  .agent("solve", { adapter: "anthropic/claude-sonnet-4-5", prompt: "Factorise 91.", result: { verifier } })
  .transform("summary", (b) => `${b.steps.solve.verdict}: ${b.steps.solve.body}`);
