import { defineTool, ToolError, workflow } from "perdure";
import { z } from "zod";

const adapter = "anthropic/claude-sonnet-4-5";

const tool = (id: string, rest = {}) =>
  defineTool({
    id,
    description: `The tool ${id}.`,
    inputSchema: z.object({ order: z.string() }),
    execute: ({ input: { order } }) => {
      if (order === "missing") throw new ToolError({ code: "no_order", message: "There is no such order." });
      return { [id]: order };
    },
    ...rest,
  });

const inputSchema = z.strictObject({
  chatId: z.string(),
  text: z.string(),
  who: z.string(),
  files: z.array(z.object({ mediaType: z.string(), data: z.string() })).optional(),
});

const turn = { adapter, thread: (b: any) => b.input.chatId, prompt: (b: any) => b.input.text, retry: { initialMs: 1 } };

const research = workflow({ id: "research", inputSchema: z.object({ order: z.string() }) })
  .agent("dig", { adapter, prompt: "Dig." })
  .returns(() => "found");

export const chat = workflow({ id: "chat", inputSchema }).agent("reply", {
  ...turn,
  files: (b) => b.input.files ?? [],
  toolConcurrency: 2,
  tools: [
    tool("orders.find"),
    tool("close", { approval: "always" }),
    tool("refund", { approval: { approvers: ["role:finance"] } }),
    { workflow: research },
  ],
});

export const screened = workflow({ id: "screened", inputSchema })
  .agent("screen", { adapter, prompt: "Is this abuse?" })
  .agent("reply", {
    ...turn,
    messages: () => [
      { role: "user", content: "Old question" },
      { role: "assistant", content: "Old answer" },
    ],
  });

export const guarded = workflow({ id: "guarded", inputSchema })
  .transform("guard", ({ input: { text } }) => {
    if (text.startsWith("Bad")) throw new Error("The guard is down.");
  })
  .agent("reply", turn);

export const checked = workflow({ id: "checked", inputSchema }).agent("reply", {
  ...turn,
  outputSchema: z.object({ n: z.number() }),
});

export const threadless = workflow({ id: "threadless", inputSchema }).agent("reply", { adapter, prompt: "Hello." });
