import { defineDriver, defineTool, type GateEvent, implementTool, workflow } from "perdure";
import { z } from "zod";
import { refund } from "./payments.driver.js";

const order = z.object({ order: z.string() });
const adapter = "anthropic/claude-sonnet-4-5";

export const pay = workflow({ id: "pay", inputSchema: order }).tool("pay", { tool: refund, input: (b) => b.input });

export const help = workflow({ id: "help" }).agent("help", { adapter, prompt: "Refund A-1.", tools: [refund] });

// Neither exported nor visible in a step, since only a body names it.
const twice = defineTool({
  id: "twice",
  description: "Doubles a number.",
  inputSchema: z.number(),
  outputSchema: z.number().max(10),
  execute: ({ input }) => input * 2,
});

export const doubled = workflow({ id: "doubled", inputSchema: z.array(z.number()) }).map("each", {
  over: (b) => b.input,
  body: (s, n) => s.tool("twice", { tool: { ...twice, timeoutMs: 5_000 }, input: () => n }),
});

const who = defineTool({ id: "who", description: "Says who ran it.", inputSchema: z.null(), execute: () => "itself" });
const other = defineDriver({
  ...{ id: "other", name: "Other", description: "Runs `who` too.", kind: "http" },
  implements: [{ tool: who.id }],
  implementations: [implementTool(who, () => "other")],
});
const ask = { tool: who, input: () => null };

export const chosen = workflow({ id: "chosen" })
  .tool("alone", ask)
  .tool("replaced", { ...ask, candidates: [other] })
  .tool("listed", { ...ask, candidates: [other, who] })
  .tool("pinned", { ...ask, candidates: [other, who], driver: "other" })
  .tool("none", { ...ask, candidates: [] })
  .catch((s) => s.transform("why", (b) => b.error.code))
  .returns((b) => ({ ...b.steps }));

export const planned = workflow({ id: "planned" }).graph("plan", {
  tools: [refund, { tool: twice }],
  graph: () => ({
    name: "both",
    tasks: [
      { id: "a", kind: "tool", tool: refund.id, input: { order: "G-1" } },
      { id: "b", kind: "tool", tool: twice.id, input: 4 },
    ],
  }),
});

const notify = defineTool({
  id: "notify",
  description: "Logs what has happened to a gate.",
  inputSchema: z.custom<GateEvent>(),
  execute: ({ input, log }) => log(`${input.gate.step} ${input.event}`),
});

export const hooked = workflow({ id: "hooked", gateHook: notify }).approval("review", { prompt: "Go on?" });

export const isFifteen = defineTool({
  id: "is-fifteen",
  description: "Multiplies a witness's factors.",
  inputSchema: z.object({ witness: z.object({ data: z.array(z.number()) }) }),
  execute: ({ input }) => ({ valid: input.witness.data.reduce((a, b) => a * b) === 15 }),
});

export const verified = workflow({ id: "verified" }).agent("factor", {
  adapter,
  prompt: "Factor 15.",
  result: { verifier: isFifteen },
});

export const inline = workflow({ id: "inline" }).map("each", {
  over: () => ["item"],
  body: (s, item) => s.tool("who", { ...ask, tool: defineTool({ ...who, execute: () => item }) }),
});
