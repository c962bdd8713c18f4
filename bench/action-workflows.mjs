import { defineTool } from "perdure";
import { z } from "zod";

const tool = (id, fields) =>
  defineTool({ id, description: "", inputSchema: z.any(), outputSchema: z.any(), execute: () => 1, ...fields });

export const plain = tool("plain");
export const limited = tool("limited", { limits: { concurrency: 5 } });

const call = (fields) => ({ kind: "tool", id: "call", tool: plain, input: () => 1, ...fields });
const transform = { kind: "transform", id: "same", compute: () => 1 };
const agent = { kind: "agent", id: "ask", adapter: "anthropic/claude-sonnet-5-5", prompt: "Go." };
const hundred = (step) => ({
  kind: "map",
  id: "each",
  over: () => [...Array(100).keys()],
  parallelism: 0,
  body: () => step,
});
const graph = () => ({ name: "one", tasks: [{ id: "task", kind: "tool", tool: plain.id, input: 1 }] });

/** Runs the step as many times in a row as the input says. */
const repeating = (id, step) => ({
  id,
  steps: [{ kind: "loop", id: "times", while: (b, done) => done < b.input, maxIterations: 100, body: [step] }],
});

export const transforms = repeating("transform", transform);
export const tools = repeating("tool", call());
export const localTools = repeating("local tool", call({ dispatch: "local" }));
export const limitedTools = repeating("limited tool", call({ tool: limited }));
export const cachedTools = repeating("cacheable tool", call({ cacheable: true }));
export const agents = repeating("agent", agent);
export const sleeps = repeating("sleep", { kind: "sleep", id: "nap", durationMs: 1 });
export const approvals = repeating("approval", { kind: "approval", id: "gate", prompt: "Go?" });
export const suspends = repeating("suspend", { kind: "suspend", id: "gate", on: ["go"] });
export const subworkflows = repeating("subworkflow", {
  kind: "subworkflow",
  id: "inner",
  workflow: { id: "inner", steps: [transform] },
});
export const maps = repeating("map of 100 tools", hundred(call()));
export const batchedMaps = repeating("map of 100 batched tools", hundred(call({ dispatch: "batch" })));
export const graphs = repeating("graph of one tool", { kind: "graph", id: "graph", graph, tools: [plain] });
