import { defineTool, workflow } from "perdure";
import { z } from "zod";

const CLAUDE = "anthropic/claude-sonnet-4-5";

/** What the tools of this process have done. */
export const done: string[] = [];

const tool = (id: string, rest = {}) =>
  defineTool({
    id,
    description: `The tool ${id}.`,
    inputSchema: z.object({ order: z.string() }),
    execute: async ({ input }) => {
      done.push(`${id} ${input.order}`);
      return `${id}: ${input.order}`;
    },
    ...rest,
  });

const refund = tool("refund", { mutates: ["orders"] });
const close = tool("close", { approval: "always" });
const inputSchema = z.object({ chat: z.any(), text: z.string().optional(), messages: z.any().optional() });
const turn = { adapter: CLAUDE, retry: { maxAttempts: 1 }, thread: (b: any) => b.input.chat };

export const chat = workflow({ id: "chat", inputSchema })
  .agent("reply", { ...turn, system: "Be kind.", prompt: (b: any) => b.input.text, tools: [refund, close] })
  .returns((b) => b.steps.reply.text);

export const seeded = workflow({ id: "seeded", inputSchema })
  .agent("reply", { ...turn, messages: (b) => b.input.messages, prompt: (b: any) => b.input.text })
  .returns((b) => b.steps.reply.text);

export const stateless = workflow({ id: "stateless", inputSchema: z.any() })
  .agent("reply", { adapter: CLAUDE, messages: (b) => b.input })
  .returns((b) => b.steps.reply.text);

export const twice = workflow({ id: "twice", inputSchema })
  .agent("first", { ...turn, prompt: "First?" })
  .agent("second", { ...turn, prompt: "Second?" })
  .returns((b) => b.steps.second.text);

export const crowd = workflow({ id: "crowd", inputSchema }).map("each", {
  over: () => ["a", "b", "c", "d", "e"],
  parallelism: 5,
  body: (s, item) => s.agent("reply", { ...turn, prompt: item }),
});

export const checked = workflow({ id: "checked", inputSchema })
  .agent("reply", { ...turn, prompt: "A number?", outputSchema: z.object({ n: z.number() }), maxRetries: 0 })
  .returns((b) => b.steps.reply.output.n);

export const undone = workflow({ id: "undone", inputSchema })
  .agent("book", { ...turn, prompt: "Book it.", compensate: { kind: "transform", id: "undo", compute: () => 1 } })
  .agent("confirm", { adapter: CLAUDE, retry: { maxAttempts: 1 }, prompt: "Confirm." });

export const handOff = workflow({ id: "hand-off", inputSchema })
  .agent("triage", {
    ...turn,
    system: "Triage.",
    prompt: "My bill?",
    tools: [{ tool: tool("transfer"), endsTurn: true }],
    details: true,
  })
  .agent("billing", { ...turn, system: "Billing." })
  .returns((b) => [b.steps.triage.text, b.steps.triage.stop_reason, b.steps.billing.text]);

const inner = workflow({ id: "inner", inputSchema: z.object({ order: z.string() }) }).agent("ask", {
  ...turn,
  thread: (b) => b.input.order,
  prompt: "Inner.",
});

export const outer = workflow({ id: "outer", inputSchema })
  .agent("lead", { ...turn, prompt: (b: any) => b.input.text, tools: [{ workflow: inner }] })
  .returns((b) => b.steps.lead.text);
