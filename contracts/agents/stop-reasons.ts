import type { JsonObject } from "../json.js";

/** Why a model stopped generating, whoever provides it. */
export type StopReason =
  | "completed"
  | "tool_calls"
  | "max_tokens"
  | "pause"
  | "refusal"
  | "content_filter"
  | "failed"
  | "unknown"
  | "cancelled";

/** The raw reason of a reply that filled the context window. No continuation can fit. */
export const CONTEXT_FULL = "model_context_window_exceeded";

/** By the provider's own word, in lower case. The AI SDK's names lose `pause_turn` and `refusal`. */
const rawReasons: Record<StopReason, readonly string[]> = {
  completed: ["end_turn", "stop_sequence", "stop", "completed", "eos", "eos_token"],
  tool_calls: ["tool_use", "tool_calls", "function_call"],
  max_tokens: ["max_tokens", "length", "max_output_tokens", "continuation", CONTEXT_FULL],
  pause: ["pause_turn", "pause", "compaction"],
  refusal: ["refusal"],
  content_filter: ["content_filter", "safety", "image_safety", "recitation", "blocklist", "prohibited_content", "spii"],
  failed: ["error", "failed", "malformed_function_call", "unexpected_tool_call"],
  cancelled: ["cancelled", "canceled"],
  unknown: [],
};

export function stopReasonOf(raw: string): StopReason {
  const word = raw.toLowerCase();
  return (Object.keys(rawReasons) as StopReason[]).find((reason) => rawReasons[reason].includes(word)) ?? "unknown";
}

/** A raw reason goes into records and logs, so anything but a short token is dropped. */
export function keptRawReason(raw: string | undefined): string | undefined {
  return raw !== undefined && /^[A-Za-z0-9_.:-]{1,80}$/.test(raw) ? raw : undefined;
}

/** What an error's `data` says of the response that caused it. `reason` tells apart the errors of one code. */
export function stopData(stop: StopReason, raw: string | undefined, reason?: string): JsonObject {
  return { stop_reason: stop, ...(raw && { raw_stop_reason: raw }), ...(reason && { reason }) };
}

/** A response that has ended, with all that decides what follows it. */
export interface EndedResponse {
  /** Absent if the provider gave none. */
  reason?: StopReason;
  raw?: string;
  /** How many whole tool calls it holds. */
  calls: number;
  /** How much of the turn's allowance is spent, and how large that is. */
  continuations: number;
  maxContinuations: number;
}

export type NextAction = { reason: StopReason } & (
  | { action: "end" | "run_tools" | "continue" | "cancel" }
  | { action: "fail"; code: "agent_stopped" | "continuation_limit" | "output_truncated" }
);

/** Decides what follows a response. */
export function afterResponse(response: EndedResponse): NextAction {
  const { reason: given = "completed", raw, calls, continuations, maxContinuations } = response;
  // Google, and many compatible servers, say "stop" for a reply that calls tools.
  const reason = given === "completed" && calls > 0 ? "tool_calls" : given;
  if (reason === "completed") return { reason, action: "end" };
  if (reason === "cancelled") return { reason, action: "cancel" };
  if (raw === CONTEXT_FULL) return { reason, action: "fail", code: "output_truncated" };
  const goesOn = reason === "max_tokens" || reason === "pause" || (reason === "tool_calls" && calls > 0);
  if (!goesOn) return { reason, action: "fail", code: "agent_stopped" };
  if (continuations >= maxContinuations) return { reason, action: "fail", code: "continuation_limit" };
  return { reason, action: calls > 0 ? "run_tools" : "continue" };
}

/** ACP's word for an agent that has spent its own allowance of model calls, and would have gone on. */
const OUT_OF_REQUESTS = "max_turn_requests";

/**
 * Decides what follows a turn that an agent took by itself. Only a new user message would make it go on, and none is
 * ever made up, so it has no continuations to spend.
 */
export function afterExternalTurn(raw: string | undefined): NextAction {
  const reason = raw === undefined ? undefined : raw === OUT_OF_REQUESTS ? "pause" : stopReasonOf(raw);
  if (reason === "max_tokens") return { reason, action: "fail", code: "output_truncated" };
  return afterResponse({ reason, raw: keptRawReason(raw), calls: 0, continuations: 0, maxContinuations: 0 });
}
