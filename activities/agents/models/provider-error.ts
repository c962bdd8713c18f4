// What a provider says in an error, whether it comes as an HTTP status or as an event of a stream. Providers have few
// codes in common, and gateways wrap them, so the error's words and its whole body are searched.
import { messageOf } from "../../../contracts/errors.js";
import { isRecord } from "../../../contracts/json.js";
import { parseRetryAfter } from "../../drivers/http/faults.js";

export interface ProviderError {
  /** The error and its causes, outermost first. */
  causes: Record<string, unknown>[];
  /** The HTTP status, or the one that an error in a stream stands for. */
  status?: number;
  /** What to show the user. It may hold a secret. */
  words: string;
  reason?: "quota_exhausted" | "model_not_found" | "context_overflow" | "input_filtered";
  retryAfterMs?: number;
}

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "i");

/** Gemini words its limit for a minute exactly as OpenAI does an empty account, so "quota" alone says nothing. */
const QUOTA = anyOf(
  /insufficient_quota|billing_hard_limit_reached|billing_not_active/, // OpenAI
  /billing_error|credit balance is too low|reached your specified [\w ]*usage limits/, // Anthropic
  /"quotaId":"\w*PerDay/, // Gemini
);

const NO_MODEL = anyOf(
  /model_not_found|model_decommissioned|DeploymentNotFound/, // OpenAI, Groq, Azure
  /\b(invalid|unknown) model\b(?! (output|response|turn))|not a valid model/, // Mistral, LiteLLM, OpenRouter
  /model not (found|exist)|no endpoints found for/, // xAI, DeepSeek, OpenRouter
  /\bmodel \S+ (does not exist|(is|was|has been) (retired|decommissioned))/,
);

const OVERFLOW = anyOf(
  /(prompt|input) is too long|exceed context limit/, // Anthropic, Bedrock
  /context_length_exceeded|exceeds the context window/, // OpenAI
  /input token count.{0,40} exceeds the maximum/, // Gemini
  /maximum (context|prompt|model) length/, // vLLM, OpenRouter, DeepSeek, Mistral, xAI
  /reduce the length of the messages|exceeded model token limit/, // Groq, Moonshot
  /exceeds the (available )?context (size|length)|greater than the context length/, // llama.cpp, Ollama, LM Studio
);

/** Azure and OpenAI answer 400 to input that their moderation blocks. */
const FILTERED = /"code":"(content_filter|content_policy_violation)"|flagged as potentially violating/;

function reasonOf(status: number | undefined, words: string, body: string): ProviderError["reason"] {
  const all = `${words}\n${body}`;
  if (status === 402 || QUOTA.test(all)) return "quota_exhausted";
  if (status === 429) return undefined;
  if (OVERFLOW.test(all)) return "context_overflow";
  if (status === 400 && FILTERED.test(all)) return "input_filtered";
  // A wrong base URL gives a 404 too, but that one does not speak of a model.
  const isMissing =
    (status === 404 || status === 410) && /\bmodel/i.test(words) && !/\bsupport (image|tool)/.test(words);
  return isMissing || NO_MODEL.test(all) ? "model_not_found" : undefined;
}

const UNIT_MS = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };

/** Google's `RetryInfo`, or else words such as "try again in 1m2.5s" and "retry after 20 seconds". */
const DELAYS = [
  /retryDelay\\*": ?\\*"([\d.]+s)/,
  /(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|milli|[smh]))+)/i,
];

function delayIn(text: string): number | undefined {
  const duration = DELAYS.map((pattern) => pattern.exec(text)?.[1]).find(Boolean);
  if (duration === undefined) return undefined;
  const terms = [
    ...duration
      .toLowerCase()
      .replace("milli", "ms")
      .matchAll(/([\d.]+) ?(ms|[smh])/g),
  ];
  return Math.ceil(terms.reduce((sum, [, n, unit]) => sum + Number(n) * UNIT_MS[unit as keyof typeof UNIT_MS], 0));
}

function delayOfHeaders(headers: unknown): number | undefined {
  const { "retry-after-ms": text = "", "retry-after": after } = (headers ?? {}) as Record<string, string | undefined>;
  const ms = Number.parseFloat(text);
  return Number.isFinite(ms) ? Math.max(ms, 0) : parseRetryAfter(after);
}

/** Anthropic's errors in a stream have only a type. */
const STATUS_OF_TYPE = new Map<unknown, number>([
  ["invalid_request_error", 400],
  ["authentication_error", 401],
  ["permission_error", 403],
  ["not_found_error", 404],
  ["rate_limit_error", 429],
  ["overloaded_error", 529],
]);

function statusOf({ statusCode, code, type }: Record<string, unknown>): number | undefined {
  return [statusCode, code, STATUS_OF_TYPE.get(type)].map(Number).find((status) => status >= 400 && status < 600);
}

/** Returns the JSON that the provider sent, on one line. The SDK gives an error in a stream as the object itself. */
function bodyOf(cause: Record<string, unknown>): string {
  try {
    if (typeof cause.responseBody === "string") return JSON.stringify(JSON.parse(cause.responseBody));
    return JSON.stringify(cause instanceof Error ? (cause.data ?? Object(cause.value).error) : cause) ?? "";
  } catch {
    return "";
  }
}

export function readProviderError(error: unknown): ProviderError {
  const causes: Record<string, unknown>[] = [];
  for (let cause = error; isRecord(cause) && causes.length < 10; cause = cause.cause) causes.push(cause);
  const body = causes.map(bodyOf).find(Boolean) ?? "";
  const status = causes.map(statusOf).find(Boolean);
  // Of a body in a shape that it does not expect, the SDK gives only the status's name.
  const isUnread = causes[0]?.responseBody !== undefined && causes[0].data === undefined;
  const messages = [error, causes.at(-1) ?? error].map(messageOf);
  const words = [...new Set([...messages, isUnread && !body.includes(messageOf(error)) ? body : ""])]
    .filter(Boolean)
    .join(": ");
  const retryAfterMs = delayOfHeaders(causes[0]?.responseHeaders) ?? delayIn(`${words}\n${body}`);
  return { causes, status, words, reason: reasonOf(status, words, body), retryAfterMs };
}
