// A support chat. Each message is one short run, and a thread carries the conversation from one run to the next. A cheap
// model answers at the front desk, and hands questions of money to billing, whose large refunds wait for finance.
//
//   ANTHROPIC_API_KEY=… perdure dev examples/support-chat/workflow.ts --role finance    # Its console is finance's inbox
//   npx jiti examples/support-chat/server.ts                                            # In another terminal
import { defineTool, workflow } from "perdure";
import { z } from "zod";
import { cancelOrder, listOrders, refund } from "./shop.driver.js";

const DAY_MS = 86_400_000;

/** What the chat handler gives each run. `who` is the customer, as its `authenticate` has named them. */
const inputSchema = z.object({ who: z.string(), chatId: z.string(), text: z.string() });

type Message = { input: z.infer<typeof inputSchema> };

/** The handler keeps each customer's threads apart, so nobody reads another's chat by guessing its id. */
const thread = ({ input }: Message) => input.chatId;

const context = ({ input }: Message) => ({ customer: input.who });

const transfer = defineTool({
  id: "transfer_to_billing",
  description: "Hands the conversation to billing, who can make refunds.",
  inputSchema: z.object({}),
  execute: () => "Billing has the conversation now.",
});

export const supportChat = workflow({ id: "support-chat", description: "Answers one message of a chat.", inputSchema })
  .agent("desk", {
    adapter: "anthropic/claude-haiku-4-5",
    system: "You are a shop's front desk. Answer briefly. Transfer every request for a refund to billing.",
    thread,
    context,
    prompt: (b) => b.input.text,
    tools: [listOrders, cancelOrder, { tool: transfer, endsTurn: true }],
    maxOutputTokens: 1_000,
    details: true,
  })
  .branch("handover", {
    cond: (b) => b.steps.desk.stop_reason === "tool_calls",
    // Billing has no prompt. It reads the thread, and answers what the customer has asked.
    then: (s) =>
      s.agent("billing", {
        adapter: "anthropic/claude-sonnet-5-5",
        system: "You are a shop's billing team. Check the order, refund what is fair, and say what you have done.",
        thread,
        context,
        tools: [
          listOrders,
          // The model is told of a refund that finance has rejected, or has not answered in a day.
          {
            tool: refund,
            approval: { when: ({ dollars }) => dollars > 100, approvers: ["role:finance"], timeoutMs: DAY_MS },
          },
        ],
        maxOutputTokens: 1_000,
      }),
  })
  .returns(({ steps: { desk, billing } }) => ({ by: billing ? "billing" : "desk", text: (billing ?? desk).text }));
