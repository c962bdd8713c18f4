import { appendFileSync } from "node:fs";
import { defineTool, workflow } from "perdure";
import { z } from "zod";

const inputSchema = z.object({ tenant: z.string(), parks: z.boolean().optional() });

const note = defineTool({
  id: "bench.note",
  description: "Notes, outside the workers, that a run is at work.",
  inputSchema: z.string(),
  execute: async ({ input }) => appendFileSync(process.env.BENCH_LOG, `${input}\n`) ?? null,
});

const noting = { tool: note, input: (b) => `${b.input.tenant} ${b.run.id}` };

export const job = workflow({ id: "job", inputSchema, concurrency: { key: (b) => b.input.tenant, limit: 1 } })
  .tool("begin", noting)
  .branch("hold", { cond: (b) => b.input.parks === true, then: (s) => s.approval("gate", { prompt: "Go?" }) })
  .tool("end", noting);

const keyed = defineTool({
  id: "bench.keyed",
  description: "Does nothing, once at a time for each key.",
  inputSchema: z.number(),
  limits: { key: String, concurrency: 1 },
  execute: async () => null,
});

export const keys = workflow({ id: "keys", inputSchema: z.number() }).map("each", {
  over: (b) => Array.from({ length: b.input }, (_, key) => key),
  parallelism: 50,
  body: (s, key) => s.tool("call", { tool: keyed, input: () => key }),
});
