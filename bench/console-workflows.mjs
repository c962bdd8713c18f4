import { defineTool, workflow } from "perdure";
import { z } from "zod";

const upTo = (b) => Array.from({ length: b.input }, (_, index) => index);

const check = defineTool({
  id: "bench.check",
  description: "Fails for one number in a thousand.",
  inputSchema: z.number(),
  dispatch: "batch",
  async execute({ input }) {
    if (input % 1_000 === 999) throw new Error(`${input} is refused`);
    return input;
  },
});

export const items = workflow({ id: "items", inputSchema: z.number() }).map("each", {
  over: upTo,
  parallelism: 0,
  onError: "collect",
  body: (s, item) => s.tool("check", { tool: check, input: () => item }),
});

const question = { prompt: "Pay this out?", value: () => ({ payee: "Ann", dollars: 12 }), approvers: ["role:finance"] };

export const gate = workflow({ id: "gate" }).approval("review", question);

export const gates = workflow({ id: "gates", inputSchema: z.number() }).map("each", {
  over: upTo,
  parallelism: 0,
  body: (s) => s.approval("review", question),
});

export const ticks = workflow({ id: "ticks" }).loop("tick", (s) => s.sleep("wait", { durationMs: 1_000 }), {
  while: () => true,
  maxIterations: 1_000,
});
