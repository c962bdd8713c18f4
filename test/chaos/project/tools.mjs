import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineDriver, defineTool, implementTool, ToolError } from "perdure";
import { z } from "zod";
import { isUndisturbed } from "./undisturbed.mjs";

const inputSchema = z.object({
  label: z.string(),
  value: z.number(),
  ms: z.number().default(0),
  bytes: z.number().optional(),
  fails: z.enum(["always", "once"]).optional(),
  text: z.string().optional(),
  blockMs: z.number().optional(),
  stray: z.object({ how: z.enum(["rejects", "throws"]), late: z.boolean() }).optional(),
});
const tool = (id, rest) => defineTool({ id, description: id, inputSchema, outputSchema: z.unknown(), ...rest });

export const read = tool("chaos.read", { idempotent: true });
export const charge = tool("chaos.charge", { mutates: ["account"] });
export const metered = tool("chaos.metered", { mutates: ["account"], limits: { ratePerSecond: 4 } });
export const limited = tool("chaos.limited", { idempotent: true, limits: { concurrency: 3, ratePerSecond: 20 } });
const tools = [read, charge, metered, limited];

export const isMutation = (execution) => [charge.id, metered.id].includes(execution.tool);

const strays = {
  rejects: (error, ms) => void sleep(ms).then(() => Promise.reject(error)),
  throws: (error, ms) =>
    setTimeout(() => {
      throw error;
    }, ms),
};

/** Leaves an error that nothing catches. One that comes while its call runs must fail the call, as if it had thrown. */
async function leaveError({ how, late }, error, signal) {
  if (isUndisturbed()) return late || Promise.reject(error);
  strays[how](error, late ? 1_000 : 0);
  if (!late) await sleep(600_000, undefined, { signal });
}

/** Notes the execution in a file before it does anything else. Its last log line ties history's result to that note. */
const implement = (which) =>
  implementTool(which, async ({ input, context: run, idempotencyKey: key, attempt, signal, log }) => {
    const at = Date.now();
    const { label, value, ms, bytes, fails, text, blockMs, stray } = input;
    const id = randomUUID();
    const execution = { id, run, key, tool: which.id, label, attempt, pid: process.pid, at, ms };
    appendFileSync(process.env.CHAOS_LOG, `${JSON.stringify(execution)}\n`);
    if (blockMs && !isUndisturbed()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
    await sleep(ms, undefined, { signal });
    if (fails === "once" && attempt === 1) throw new ToolError({ code: "busy", message: label, retryable: true });
    if (text) log(text);
    log(`ended ${id}`);
    if (stray) await leaveError(stray, new Error(`stray error of ${label}`), signal);
    if (fails === "always") throw text ? new Error(text) : new ToolError({ code: "refused", message: label });
    return text ?? (bytes === undefined ? value : "".padEnd(bytes, `${value} `));
  });

export const driver = defineDriver({
  id: "chaos",
  name: "Chaos",
  description: "Keeps a log of its executions outside the worker.",
  kind: "builtin",
  implements: tools.map(({ id }) => ({ tool: id })),
  implementations: tools.map(implement),
});
