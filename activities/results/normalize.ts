import { isRecord } from "../../contracts/json.js";

/** What models call the deliverable when they leave out `kind`, in order of preference. */
const BODY_KEYS = ["deliverable", "text", "output", "code", "solution", "content", "response", "answer"];

/**
 * Any of these keys at the top level makes a reply a result. `open_defects` does not, but moves into `result_ir` too.
 */
const RESULT_KEYS = ["files", "reconciliation", "witness"];
const IR_KEYS = [...RESULT_KEYS, "open_defects"];

/** Gives a reply without `kind` the form that it was meant to have. Anything else is left for the shape check. */
export function normalizeReply(given: unknown): unknown {
  if (!isRecord(given) || "kind" in given) return given;
  const reply = { ...given };
  const bodyKey = BODY_KEYS.find((key) => key in reply);
  if (bodyKey !== undefined && !("body" in reply)) {
    reply.body = reply[bodyKey];
    delete reply[bodyKey];
  }
  if (!RESULT_KEYS.some((key) => key in reply)) return reply;
  const ir = isRecord(reply.result_ir) ? { ...reply.result_ir } : {};
  for (const key of IR_KEYS.filter((key) => key in reply)) {
    ir[key] = reply[key];
    delete reply[key];
  }
  return { ...reply, kind: "RESULT", result_ir: ir };
}

/** Returns the body of a reply that was meant as a result, whatever else is wrong with it. */
export function deliveredBody(reply: unknown): string | undefined {
  if (!isRecord(reply) || (reply.kind ?? "RESULT") !== "RESULT") return undefined;
  return typeof reply.body === "string" ? reply.body : undefined;
}

/** Joins the reply to a repair turn with the body that was delivered before it. Any body of its own is dropped. */
export function repairedReply(given: unknown, body: string): unknown {
  if (!isRecord(given)) return { kind: "RESULT", body, result_ir: given };
  if ((given.kind ?? "RESULT") !== "RESULT") return given;
  const isBare = Object.keys(given).length === 0 || IR_KEYS.some((key) => key in given);
  return { kind: "RESULT", body, result_ir: given.result_ir ?? (isBare ? given : undefined) };
}
