// A shop with four orders, which keeps each refund as a file. Put your database and your payment provider here.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { defineTool, ToolError } from "perdure";
import { z } from "zod";

const orders = [
  { id: "A-1", customer: "ada", item: "Kettle", dollars: 40, status: "delivered" },
  { id: "A-2", customer: "ada", item: "Espresso machine", dollars: 450, status: "lost in transit" },
  { id: "A-3", customer: "ada", item: "Teapot", dollars: 25, status: "not yet paid" },
  { id: "B-1", customer: "bob", item: "Toaster", dollars: 35, status: "shipped" },
];

/** Who is asking comes from the step's `context`, so no prompt can make a model act for another customer. */
function ordersOf(context: unknown) {
  const { customer } = z.object({ customer: z.string() }).parse(context);
  return orders.filter((order) => order.customer === customer);
}

export const listOrders = defineTool({
  id: "orders.list",
  description: "Lists the customer's orders.",
  inputSchema: z.object({}),
  idempotent: true,
  execute: ({ context }) => ordersOf(context),
});

export const cancelOrder = defineTool({
  id: "orders.cancel",
  description: "Cancels an order that has not been paid yet.",
  inputSchema: z.object({ order: z.string() }),
  mutates: ["orders"],
  idempotent: true,
  approval: "always", // It lists no approvers, so the customer confirms it in the chat.
  execute({ input: { order: id }, context }) {
    const order = ordersOf(context).find(
      (each) => each.id === id && ["not yet paid", "cancelled"].includes(each.status),
    );
    if (order === undefined)
      throw new ToolError({ code: "no_order", message: `The customer has no unpaid order ${id}.` });
    order.status = "cancelled";
    return order;
  },
});

export const refund = defineTool({
  id: "orders.refund",
  description: "Refunds an order, in full or in part. An order can be refunded once.",
  inputSchema: z.object({ order: z.string(), dollars: z.number().positive() }),
  mutates: ["payments"],
  idempotent: true, // By the idempotency key, so a call that is lost with its worker can be made again.
  async execute({ input: { order: id, dollars }, context, idempotencyKey: receipt }) {
    const order = ordersOf(context).find((each) => each.id === id);
    if (order === undefined) throw new ToolError({ code: "no_order", message: `The customer has no order ${id}.` });
    if (dollars > order.dollars) throw new ToolError({ code: "too_much", message: `${id} cost $${order.dollars}.` });

    const folder = process.env.REFUNDS_FOLDER ?? ".perdure/refunds";
    const file = join(folder, `${order.id}.json`);
    await mkdir(folder, { recursive: true });
    // One refund an order also means that a large one cannot pass finance as several small ones.
    await writeFile(file, JSON.stringify({ dollars, receipt }), { flag: "wx" }).catch(async (error) => {
      if (error.code !== "EEXIST") throw error;
      if (JSON.parse(await readFile(file, "utf8")).receipt === receipt) return;
      throw new ToolError({ code: "refunded", message: `${id} has been refunded already.` });
    });
    return { dollars, receipt };
  },
});
