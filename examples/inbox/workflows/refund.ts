import { appendFile } from "node:fs/promises";
import { defineTool, workflow } from "perdure";
import { z } from "zod";

const Refund = z.object({ order: z.string().min(1), dollars: z.number().positive() });

const pay = defineTool({
  id: "payments.refund",
  description: "Writes a refund to a file, in place of a payment provider.",
  inputSchema: Refund,
  execute: async ({ input, idempotencyKey }) => {
    await appendFile("refunds.jsonl", `${JSON.stringify(input)}\n`);
    return { receipt: idempotencyKey };
  },
});

export const refund = workflow({ id: "refund", inputSchema: Refund })
  .approval("review", {
    prompt: (b) => `Refund $${b.input.dollars} on order ${b.input.order}?`,
    artifacts: (b) => [b.input],
    approvers: ["finance"],
  })
  .tool("pay", { tool: pay, input: (b) => b.input })
  .returns((b) => ({ ...b.steps.pay, approvedBy: b.steps.review.who, note: b.steps.review.note }));
