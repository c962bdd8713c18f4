import { defineTool, workflow } from "perdure";
import { z } from "zod";

const CLAUDE = "anthropic/claude-sonnet-4-5";

/** Numbered lines, with a surrogate pair wherever they may be cut. */
export const page = (lines: number) => Array.from({ length: lines }, (_, n) => `${n}${"🎉".repeat(20)}\n`).join("");

export const fetchPage = defineTool({
  id: "fetch",
  description: "Fetches a page.",
  inputSchema: z.object({ lines: z.number(), title: z.string().default("") }),
  execute: async ({ input }) => input.title + page(input.lines),
});

const inputSchema = z.object({ chat: z.string(), text: z.string(), adapter: z.string().default(CLAUDE) });

export const chat = workflow({ id: "chat", inputSchema })
  .agent("reply", {
    adapter: (b) => b.input.adapter,
    system: "Be kind.",
    thread: (b) => b.input.chat,
    prompt: (b) => b.input.text,
    tools: [fetchPage],
    retry: { maxAttempts: 2, initialMs: 1 },
  })
  .returns((b) => b.steps.reply.text);
