import type { Compaction, Overflow } from "../../../contracts/agents/compaction.js";
import type { ModelFault } from "../../../contracts/agents/model-call.js";
import type { AgentConfig } from "../../../definition/agent-config.js";
import { FaultError } from "../../handler.js";
import { own } from "../external/find-adapter.js";
import type { Model } from "../models/model.js";

/** The window of most current models that do not have more. A smaller one is found out when it overflows. */
const ASSUMED_WINDOW = 128_000;

/** The shares of a window that are left for the reply. */
const REPLY_SHARE = { least: 0.2, most: 0.5 };

/** After an overflow, a request is held to this share of the one that was refused. */
const SHRINK = 0.6;

/** Returns the config's window, or else the one in the list that ships with `genai-prices`. */
export async function findWindow(
  config: AgentConfig,
  adapter: string,
  { vendor, sdk }: Model,
): Promise<number | undefined> {
  const stated = own(config.contextWindows, adapter);
  if (stated !== undefined || vendor === undefined) return stated;
  const { calcPrice } = await import("@pydantic/genai-prices");
  return calcPrice({}, sdk.modelId, { providerId: vendor })?.model.context_window;
}

/** What a call keeps to, in tokens. */
export interface Bounds {
  /** Absent if it is not known. */
  window?: number;
  input: number;
  output: number;
}

/** `known` is what {@link findWindow} gave, and `outputLimit` is the step's, if it has one. */
export function boundsOf(model: Model, known: number | undefined, compact: Compaction, outputLimit?: number): Bounds {
  const { atTokens, overflow, affordable = Infinity } = compact;
  const window = overflow?.window ?? known;
  const whole = window ?? ASSUMED_WINDOW;
  // Some providers refuse a request whose input and output limit do not fit together.
  const output = outputLimit ?? Math.min(model.outputTokens.usual, Math.ceil(whole * REPLY_SHARE.least));
  const reserved = Math.min(Math.max(output, whole * REPLY_SHARE.least), whole * REPLY_SHARE.most);
  const input = atTokens ?? Math.min(whole - reserved, affordable);
  return { window, output, input: Math.min(input, overflow?.atTokens ?? Infinity) };
}

/** Where providers name the window in their errors. */
const NAMED_WINDOW = [
  /tokens > (\d+) maximum|context limit: \d+ \+ \d+ > (\d+)/, // Anthropic
  /maximum (?:context|prompt|model) length (?:is|of) (\d+)/, // OpenAI, vLLM, OpenRouter, DeepSeek, xAI
  /maximum number of tokens allowed \(?(\d+)/, // Gemini
];

function windowNamedIn(message: string): number | undefined {
  const digits = NAMED_WINDOW.flatMap((pattern) => pattern.exec(message)?.slice(1) ?? []).find(Boolean);
  return Number(digits) || undefined;
}

/** A gateway answers 413 to a request of too many bytes, which the provider never sees. */
const isOverflow = ({ code, data }: ModelFault): boolean =>
  data?.reason === "context_overflow" || (code === "model_failed" && data?.status === 413);

/**
 * Throws the error of a request of about this many `tokens`. If that has overflowed, and lower bounds would give a
 * smaller one, the fault says so, and the workflow asks again.
 */
export function rethrowWithOverflow(
  error: unknown,
  tokens: number,
  compact: Compaction,
  wouldShrink: (compact: Compaction) => boolean,
): never {
  if (!(error instanceof FaultError && isOverflow(error.fault))) throw error;
  const window = windowNamedIn(error.fault.message) ?? compact.overflow?.window;
  const atTokens = Math.min(
    Math.floor(SHRINK * Math.min(tokens, window ?? tokens)),
    compact.overflow?.atTokens ?? tokens,
  );
  const overflow: Overflow = { atTokens, window };
  throw wouldShrink({ ...compact, overflow }) ? new FaultError(Object.assign(error.fault, { overflow })) : error;
}
