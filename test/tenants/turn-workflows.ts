import { defineTool, ToolError, workflow } from "perdure";
import { z } from "zod";
import { fromDriverFile } from "./keyed.driver.js";

// The test and the worker each load this file, and must see the same object.
(globalThis as any).tenantWorld ??= { log: [], holds: new Map(), starts: [] };

/** The calls of this process, in the order in which they began and ended, and what holds them up. */
export const world: { log: string[]; holds: Map<string, Promise<void>>; starts: number[] } = (globalThis as any)
  .tenantWorld;

const inputSchema = z.object({ tenant: z.any(), name: z.string() });
const key = (b: any) => b.input.tenant;

async function execute({ input, attempt }: any) {
  world.log.push(`+${input.name}`);
  await world.holds.get(input.name);
  world.log.push(`-${input.name}`);
  if (input.name.endsWith("flaky") && attempt === 1)
    throw new ToolError({ code: "busy", message: "no", retryable: true });
  return input.name;
}

const tool = (id: string, limits: object) => defineTool({ id, description: id, inputSchema, limits, execute });
export const oneAtATime = tool("one-at-a-time", { key: (input: any) => input.tenant, concurrency: 1 });
export const paced = tool("paced", { key: (input: any) => input.tenant, ratePerSecond: 1 / 60 });

export const call = workflow({ id: "call", inputSchema }).tool("call", { tool: oneAtATime, input: (b) => b.input });

export const viaDriverFile = workflow({ id: "via-driver-file", inputSchema: z.any() }).tool("call", {
  tool: fromDriverFile,
  input: (b) => b.input,
});

export const fanOut = (id: string, tool: any, options = {}) =>
  workflow({ id, inputSchema: z.array(inputSchema) }).map("each", {
    over: (b) => b.input,
    parallelism: 10,
    body: (s, item) => s.tool("call", { tool, input: () => item, ...options }),
  });
export const batched = fanOut("batched", oneAtATime, { dispatch: "batch" });

const elsewhere = defineTool({
  id: "elsewhere",
  description: "Notes when it starts.",
  inputSchema,
  limits: { key: (input) => input.tenant, ratePerSecond: 2 },
  execute: async () => world.starts.push(performance.now()),
});

export const onOtherQueue = workflow({ id: "on-other-queue", inputSchema: z.string() }).map("each", {
  over: (b) => Array.from({ length: 8 }, () => b.input),
  parallelism: 8,
  body: (s, taskQueue) =>
    s.tool("call", { tool: elsewhere, input: () => ({ tenant: taskQueue, name: "n" }), taskQueue }),
});

export const limited = workflow({ id: "limited", inputSchema, concurrency: { key, limit: 2 } }).approval("gate", {
  prompt: "Go?",
});

export const single = workflow({ id: "single", inputSchema, concurrency: { key, limit: 1 } }).approval("gate", {
  prompt: "Go?",
});

export const debounced = workflow({ id: "debounced", inputSchema, debounce: { key, ms: 2_000 } }).transform(
  "name",
  (b) => b.input.name,
);
