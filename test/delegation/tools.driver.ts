import { appendFileSync } from "node:fs";
import { defineTool } from "perdure";
import { z } from "zod";

/** Adds a line to the file that `DELEGATION_LOG` names, which a test reads whichever process has made the call. */
const log = (line: string) => appendFileSync(process.env.DELEGATION_LOG as string, `${line}\n`);

const logged = (id: string, rest: object = {}) =>
  defineTool({
    id,
    description: `The tool ${id}.`,
    inputSchema: z.object({ what: z.string() }),
    ...rest,
    execute({ input }) {
      log(`${id} ${input.what}`);
      return { id, what: input.what, secret: "hunter2" };
    },
  });

export const look = logged("look", { idempotent: true });
export const book = logged("book", { mutates: ["bookings"], idempotent: true });
export const release = logged("release");
export const publish = logged("publish", { mutates: ["site"], idempotent: true, approval: "on-mutate" });

/** A model gives dollars as text, and `when` must see the cents that the schema makes of them. */
export const refund = defineTool({
  id: "refund",
  description: "Refunds dollars.",
  inputSchema: z.object({ dollars: z.string() }).transform(({ dollars }) => ({ cents: Number(dollars) * 100 })),
  approval: {
    when({ cents }) {
      if (Number.isNaN(cents)) throw new Error("that is no amount");
      return cents > 10_000;
    },
    approvers: ["finance"],
  },
  execute: ({ input }) => log(`refund ${input.cents}`),
});
