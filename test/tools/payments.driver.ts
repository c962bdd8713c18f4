import { createHash } from "node:crypto";
import { defineTool } from "perdure";
import { z } from "zod";

// A call at the top level, which the sandbox would refuse in any other file.
const account = createHash("sha256").update("shop").digest("hex").slice(0, 4);

export const refund = defineTool({
  id: "payments.refund",
  description: "Pays an order back.",
  inputSchema: z.object({ order: z.string() }),
  mutates: ["payments"],
  execute: async ({ input, idempotencyKey }) => ({ receipt: `${account}:${input.order}`, key: idempotencyKey }),
});
