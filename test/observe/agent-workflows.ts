import { defineTool, ToolError, workflow } from "perdure";
import { z } from "zod";

export const adapter = "anthropic/claude-sonnet-4-5";

const look = defineTool({
  id: "pages.look",
  description: "Reads a page",
  inputSchema: z.object({ size: z.number() }),
  execute: ({ input: { size } }) => {
    if (size < 0) throw new ToolError({ code: "no_page", message: "There is no such page." });
    return { page: "p".repeat(size), at: new Date(0) };
  },
});

const pay = defineTool({
  id: "pay",
  description: "Pays",
  inputSchema: z.object({ dollars: z.number() }),
  approval: "always",
  execute: ({ input }) => `paid ${input.dollars}`,
});

const ask = { adapter, system: "Be brief.", tools: [look, pay], retry: { maxAttempts: 1 } };

export const solo = workflow({ id: "solo", inputSchema: z.string() }).agent("ask", {
  ...ask,
  prompt: (b) => b.input,
  cacheable: true,
});

export const deep = workflow({ id: "deep" })
  .map("each", {
    over: () => ["a", "b", "c"],
    shardSize: 2,
    body: (item) => item.subworkflow("inner", { workflow: solo, input: (b) => b.item }),
  })
  .agent("first", { adapter, prompt: "First." })
  .agent("second", { sessionRef: "first", prompt: "Second.", retry: { maxAttempts: 1 } });

export const misnamed = workflow({ id: "misnamed" }).agent("ask", { adapter: "nobody", prompt: "Go." });

export const coding = workflow({ id: "coding", inputSchema: z.string() }).agent("work", {
  adapter: "scripted",
  prompt: (b) => b.input,
});

const helper = workflow({ id: "helper", inputSchema: z.object({ task: z.string() }) })
  .agent("ask", { ...ask, prompt: (b) => b.input.task })
  .returns((b) => b.steps.ask.text);

export const lead = workflow({ id: "lead", inputSchema: z.string() }).agent("lead", {
  ...ask,
  thread: (b) => b.input,
  prompt: "Lead.",
  tools: [
    { workflow: helper },
    { tool: look, toModelOutput: ({ page }) => page.length },
    { tool: pay, endsTurn: true },
  ],
  toolConcurrency: 3,
});
