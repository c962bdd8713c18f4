import { MODEL_UNAVAILABLE, type ModelFault } from "../../../contracts/agents/model-call.js";
import { isRecord } from "../../../contracts/json.js";
import { clip } from "../../../contracts/text.js";
import { wasNeverSent } from "../../drivers/http/faults.js";
import { FaultError, toFault } from "../../handler.js";
import { Redactor, SHORTEST_SECRET } from "../../redactor.js";
import { type CallPlan, truncated } from "./plan.js";
import { type ProviderError, readProviderError } from "./provider-error.js";
import { BrokenStream } from "./read-stream.js";

/** Why a call failed, and whether the provider is known not to have billed it. */
export interface CallFailure {
  fault: ModelFault;
  free: boolean;
}

/** The AI SDK's errors for a request that it would not send. */
const NOT_SENDABLE = /^AI_(UnsupportedFunctionality|InvalidArgument|InvalidPrompt|LoadAPIKey|LoadSetting)Error$/;

/** Reasoning that was sent back and could not be verified, as when another account's key made it. */
const STALE_REASONING =
  /invalid .?signature|bound to a different conversation|encrypted content|thought signature is not valid|corrupted thought signature/i;

/** What a message adds to the provider's words, for the errors that will not pass, but that another model may not have. */
const LASTING = {
  quota_exhausted: "has no quota or credit left",
  model_not_found: "is retired, or unknown to its provider or to this key. Name a current model",
};

const OTHER_ADAPTER =
  'A server that only resembles this provider needs another adapter: "openai-compatible/<model>", or a model from ' +
  'the current AI SDK package for that server (such as @ai-sdk/xai), under "adapters" in perdure.config.ts.';

/** Only the start of a word counts, or "immediately" and "provisioned" would. */
const ABOUT_FILES = /(?<![a-z])(image|pdf|file|media|mime|document(?!ation)|vision|multimodal)/i;

/** OpenRouter answers 404 for a model that takes no images, and llama.cpp 500. */
function refusesFiles({ causes, status = 0, words, reason }: ProviderError): boolean {
  if (reason !== undefined && reason !== "input_filtered") return false;
  if (status === 413 || causes[0]?.name === "AI_UnsupportedFunctionalityError") return true;
  if (status === 404 || status === 500) return ABOUT_FILES.test(words);
  return (
    [400, 415, 422].includes(status) &&
    !STALE_REASONING.test(words) &&
    (ABOUT_FILES.test(words) || /role|content/i.test(words))
  );
}

/** Whether the provider's package has failed on an event that arrived whole, and was not an error. */
function isUnreadable({ causes }: ProviderError): boolean {
  const [, { name, value, code, cause } = {}] = causes;
  if (name === "AI_TypeValidationError") return !(isRecord(value) && "error" in value);
  // The `TypeError` of a connection that dropped has a cause.
  return name === "TypeError" && code === undefined && cause === undefined;
}

/**
 * Classifies a 4xx that will not pass. Providers have no codes for these cases, so their `words` are searched. The
 * `message` will not do for that, since masking may hide a name, as in "unknown key: response_format".
 */
function refusal(status: number, words: string, message: string, plan: CallPlan): ModelFault {
  const { feature, replaced, hasFiles } = plan;
  const fault: ModelFault = { code: "model_failed", message, retryable: "no", data: { status } };
  if (![400, 413, 415, 422].includes(status)) return fault;
  if (STALE_REASONING.test(words)) return { ...fault, refused: "reasoning" };
  if (feature === "prefill") return { ...fault, refused: feature };
  if (replaced !== undefined) return toFault(truncated(replaced.limit, `a higher limit was refused: ${message}`));
  if (feature !== undefined && /schema|(response|output)[_. ]?(format|config|mime)/i.test(words))
    return { ...fault, refused: feature };
  const aboutFiles = status === 413 || ABOUT_FILES.test(words);
  return hasFiles && aboutFiles ? { ...fault, code: "input_invalid" } : fault;
}

/** `say` returns a message of what happened, followed by the provider's words. */
function faultOf(error: unknown, read: ProviderError, plan: CallPlan, say: (what: string) => string): ModelFault {
  const { causes, status, words, reason, retryAfterMs } = read;
  const broken = error instanceof BrokenStream;
  const happened = broken ? "broke off its stream" : status === undefined ? "cannot be reached" : `answered ${status}`;
  const data = status === undefined ? undefined : { status };
  const passing: ModelFault = { code: MODEL_UNAVAILABLE, message: say(happened), retryable: "yes", retryAfterMs, data };
  if (reason === "quota_exhausted" || reason === "model_not_found")
    return { ...passing, message: say(`${LASTING[reason]}. It ${happened}`), retryable: "no" };
  if (plan.hasToolFiles && refusesFiles(read))
    return {
      code: "model_failed",
      message: say("refused a tool's file"),
      retryable: "no",
      data,
      refused: "tool_files",
    };
  if (status !== undefined)
    return status === 408 || status === 429 || status >= 500 ? passing : refusal(status, words, passing.message, plan);
  if (broken && isUnreadable(read)) {
    const message = say(`sent a stream that its package cannot read. ${OTHER_ADAPTER} The package said`);
    return { code: MODEL_UNAVAILABLE, message, retryable: "no", data: { reason: "unreadable_stream" } };
  }
  const name = String(causes[0]?.name);
  if (NOT_SENDABLE.test(name))
    return {
      code: /Load/.test(name) ? "no_route" : "input_invalid",
      message: say("cannot be called"),
      retryable: "no",
    };
  const dropped = broken || name === "AI_APICallError" || causes.some(({ code }) => typeof code === "string");
  return dropped ? passing : { code: "model_failed", message: say("failed"), retryable: "no" };
}

function isFree(error: unknown, { causes, status }: ProviderError): boolean {
  if (error instanceof BrokenStream) return false;
  // A gateway that timed out may have left the model running, and the call may be billed.
  if (status !== undefined) return ![408, 504, 524].includes(status);
  return NOT_SENDABLE.test(String(causes[0]?.name)) || causes.some(({ code }) => wasNeverSent(code));
}

/** Turns a call's error into a fault, whose message has secrets and the model's `keys` masked. */
export function classifyFailure(error: unknown, adapter: string, plan: CallPlan, keys: string[]): CallFailure {
  if (error instanceof FaultError) return { fault: error.fault, free: false };
  const read = readProviderError(error);
  const redactor = new Redactor();
  // A shorter key is a placeholder, such as the "ollama" that a local server takes.
  for (const key of keys) if (key.length >= SHORTEST_SECRET) redactor.add(key);
  const words = clip(redactor.maskError(read.words), 2_000);
  const fault = faultOf(error, read, plan, (what) => `"${adapter}" ${what}: ${words}`);
  const { reason } = read;
  // Each of the reasons holds for the next attempt too, whatever status it came with.
  const lasting = reason && ({ retryable: "no", data: { ...fault.data, reason } } as const);
  return { fault: { ...fault, ...lasting }, free: isFree(error, read) };
}
