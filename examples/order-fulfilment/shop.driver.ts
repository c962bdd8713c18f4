// A shop that writes each thing it does to a file. Put your warehouse, your payment provider and your mail here.
import { createHash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { defineTool } from "perdure";
import { z } from "zod";

/** The file is named by the idempotency key, so a call that is lost with its worker can be made again, and acts once. */
async function record(action: string, input: object, idempotencyKey: string): Promise<{ ref: string }> {
  const folder = process.env.SHOP_FOLDER ?? ".perdure/shop";
  const ref = `${action}-${createHash("sha256").update(idempotencyKey).digest("hex").slice(0, 12)}`;
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, `${ref}.json`), JSON.stringify(input));
  return { ref };
}

const action = <Input extends z.ZodObject>(id: string, description: string, inputSchema: Input) =>
  defineTool({
    id,
    description,
    inputSchema,
    outputSchema: z.object({ ref: z.string() }),
    mutates: ["shop"],
    idempotent: true,
    execute: ({ input, idempotencyKey }) => record(id, input as object, idempotencyKey),
  });

const byRef = z.object({ ref: z.string() });

export const reserveStock = action("stock.reserve", "Sets items aside.", z.object({ items: z.array(z.string()) }));
export const releaseStock = action("stock.release", "Puts reserved items back.", byRef);
export const charge = action(
  "card.charge",
  "Charges a customer.",
  z.object({ customer: z.string(), dollars: z.number() }),
);
export const refund = action("card.refund", "Refunds a charge.", byRef);
export const bookCarrier = action("carrier.book", "Asks the carrier to collect reserved items.", byRef);
export const cancelCarrier = action("carrier.cancel", "Calls off a collection.", byRef);
export const notify = action("mail.send", "Sends a message.", z.object({ to: z.string(), text: z.string() }));
