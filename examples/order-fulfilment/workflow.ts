// Takes an order from stock to the carrier, and undoes what it has done if the order cannot be shipped.
//
//   perdure dev examples/order-fulfilment/workflow.ts
//   perdure start order --id order-7 --input '{"customer":"acme","placedBy":"ann","items":["anvil"],"dollars":2500}'
//   perdure approve order-7 --who bo --role finance
//   perdure approve order-7 --who cy --role finance
//   perdure resume order-7 shipped --payload '{"tracking":"1Z999"}'
//   perdure list --tag customer=acme
import { workflow } from "perdure";
import { z } from "zod";
import { bookCarrier, cancelCarrier, charge, notify, refund, releaseStock, reserveStock } from "./shop.driver.js";

const DAY_MS = 86_400_000;
const REVIEW_FROM_DOLLARS = 1_000;

export const order = workflow({
  id: "order",
  inputSchema: z.object({
    customer: z.string(),
    placedBy: z.string(),
    items: z.array(z.string()).min(1),
    dollars: z.number().positive(),
    /** The customer's own deadline for the review of a large order. */
    reviewDays: z.number().positive().max(30).default(3),
  }),
  // One customer's flood of orders waits in that customer's own queue.
  concurrency: { key: (b) => b.input.customer, limit: 2 },
  tags: (b) => ({ customer: b.input.customer }),
})
  .tool("reserve", { tool: reserveStock, input: (b) => ({ items: b.input.items }) })
  .compensate((s) => s.tool("release", { tool: releaseStock, input: (b) => b.steps.reserve }))

  .branch("large", {
    cond: (b) => b.input.dollars >= REVIEW_FROM_DOLLARS,
    then: (s) =>
      s.race("review", {
        decided: (s) =>
          s.approval("finance", {
            prompt: (b) => `Accept an order of $${b.input.dollars} from ${b.input.customer}?`,
            artifacts: (b) => b.input.items,
            approvers: ["role:finance"],
            exclude: (b) => [b.input.placedBy],
            quorum: 2,
            timeoutMs: (b) => b.input.reviewDays * DAY_MS,
          }),
        // The gate times out before this loop could end, so the loop never wins.
        reminding: (s) =>
          s.loop(
            "daily",
            (s) =>
              s.sleep("day", { durationMs: DAY_MS }).tool("remind", {
                tool: notify,
                input: (b) => ({ to: "finance", text: `${b.run.id} still waits for your approval.` }),
              }),
            { while: () => true, maxIterations: 31, onLimit: "fail" },
          ),
      }),
  })

  .tool("charge", { tool: charge, input: (b) => ({ customer: b.input.customer, dollars: b.input.dollars }) })
  .compensate((s) => s.tool("refund", { tool: refund, input: (b) => b.steps.charge }))
  .tool("book", { tool: bookCarrier, input: (b) => b.steps.reserve })
  .compensate((s) => s.tool("call-off", { tool: cancelCarrier, input: (b) => b.steps.book }))

  // Either webhook may come at any time. One that comes early is held until here.
  .race("delivery", {
    shipped: (s) =>
      s.suspend("carrier", {
        on: ["shipped"],
        payloadSchema: z.object({ tracking: z.string() }),
        timeoutMs: 5 * DAY_MS,
      }),
    withdrawn: (s) =>
      s
        .suspend("customer", { on: ["withdrawn"] })
        .end("stop", { error: { code: "withdrawn", message: "the customer has withdrawn the order" } }),
  })
  .returns((b) => ({
    tracking: b.steps.delivery.output.tracking,
    approvedBy: b.steps.finance?.decisions.map(({ who }) => who) ?? [],
  }))

  .finally((s) =>
    s.tool("tell", {
      tool: notify,
      input: ({ input, outcome, run }) => ({
        to: input.placedBy,
        text:
          outcome.status === "succeeded"
            ? `${run.id} is on its way: ${outcome.output.tracking}.`
            : `${run.id} will not be shipped: ${outcome.error?.code ?? outcome.status}.`,
      }),
    }),
  );
