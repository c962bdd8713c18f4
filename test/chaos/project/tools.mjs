import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineDriver, defineTool, implementTool, ToolError } from "perdure";
import { z } from "zod";

const inputSchema = z.object({
  label: z.string(),
  value: z.number(),
  ms: z.number().default(0),
  bytes: z.number().optional(),
  fails: z.enum(["always", "once"]).optional(),
});
const tool = (id, rest) => defineTool({ id, description: id, inputSchema, outputSchema: z.unknown(), ...rest });

export const read = tool("chaos.read", { idempotent: true });
export const charge = tool("chaos.charge", { mutates: ["account"] });
export const limited = tool("chaos.limited", { idempotent: true, limits: { concurrency: 8, ratePerSecond: 20 } });

/** Notes the execution in a file before it does anything else. Its last log line ties history's result to that note. */
const implement = (which) =>
  implementTool(which, async ({ input, context: run, idempotencyKey: key, attempt, signal, log }) => {
    const { label, value, ms, bytes, fails } = input;
    const id = randomUUID();
    const execution = { id, run, key, tool: which.id, label, attempt, pid: process.pid, at: Date.now() };
    appendFileSync(process.env.CHAOS_LOG, `${JSON.stringify(execution)}\n`);
    await sleep(ms, undefined, { signal });
    if (fails === "once" && attempt === 1) throw new ToolError({ code: "busy", message: label, retryable: true });
    log(`ended ${id}`);
    if (fails === "always") throw new ToolError({ code: "refused", message: label });
    return bytes === undefined ? value : "".padEnd(bytes, `${value} `);
  });

export const driver = defineDriver({
  id: "chaos",
  name: "Chaos",
  description: "Keeps a log of its executions outside the worker.",
  kind: "builtin",
  implements: [read, charge, limited].map(({ id }) => ({ tool: id })),
  implementations: [read, charge, limited].map(implement),
});
