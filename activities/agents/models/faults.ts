import { MODEL_UNAVAILABLE, type ModelFault } from "../../../contracts/agents/model-call.js";
import { messageOf } from "../../../contracts/errors.js";
import { isRecord } from "../../../contracts/json.js";
import { clip } from "../../../contracts/text.js";
import { parseRetryAfter, wasNeverSent } from "../../drivers/http/faults.js";
import { FaultError, toFault } from "../../handler.js";
import { Redactor, SHORTEST_SECRET } from "../../redactor.js";
import { type CallPlan, truncated } from "./plan.js";
import { BrokenStream } from "./read-stream.js";

/** Why a call failed, and whether the provider is known not to have billed it. */
export interface CallFailure {
  fault: ModelFault;
  free: boolean;
}

/** The AI SDK's errors for a request that it would not send. */
const NOT_SENDABLE = /^AI_(UnsupportedFunctionality|InvalidArgument|InvalidPrompt|LoadAPIKey|LoadSetting)Error$/;

function causesOf(error: unknown): Record<string, unknown>[] {
  const causes: Record<string, unknown>[] = [];
  for (let cause = error; isRecord(cause) && causes.length < 10; cause = cause.cause) causes.push(cause);
  return causes;
}

function retryAfterMs(headers: unknown): number | undefined {
  const { "retry-after-ms": text = "", "retry-after": after } = (headers ?? {}) as Record<string, string | undefined>;
  const ms = Number.parseFloat(text);
  return Number.isFinite(ms) ? Math.max(ms, 0) : parseRetryAfter(after);
}

/**
 * Classifies a 4xx other than 429. Providers have no codes for these cases, so their `words` are searched. The
 * `message` will not do for that, since masking may hide a name, as in "unknown key: response_format".
 */
function refusal(status: number, words: string, message: string, plan: CallPlan): ModelFault {
  const { feature, replaced, hasFiles } = plan;
  const fault: ModelFault = { code: "model_failed", message, retryable: "no", data: { status } };
  if (![400, 413, 415, 422].includes(status)) return fault;
  if (feature === "prefill") return { ...fault, refused: feature };
  if (replaced !== undefined) return toFault(truncated(replaced.limit, `a higher limit was refused: ${message}`));
  if (feature !== undefined && /schema|(response|output)[_. ]?(format|config|mime)/i.test(words))
    return { ...fault, refused: feature };
  const aboutFiles = status === 413 || /image|pdf|file|media|mime|document|vision|multimodal/i.test(words);
  return hasFiles && aboutFiles ? { ...fault, code: "input_invalid" } : fault;
}

/** Turns a call's error into a fault, whose message has secrets and the model's `keys` masked. */
export function classifyFailure(error: unknown, adapter: string, plan: CallPlan, keys: string[]): CallFailure {
  if (error instanceof FaultError) return { fault: error.fault, free: false };
  const causes = causesOf(error);
  const [{ name, statusCode: status, responseHeaders } = {}] = causes;
  const words = [...new Set([error, causes.at(-1) ?? error].map(messageOf))].join(": ");
  const redactor = new Redactor();
  // A shorter key is a placeholder, such as the "ollama" that a local server takes.
  for (const key of keys) if (key.length >= SHORTEST_SECRET) redactor.add(key);
  const say = (what: string): string => `"${adapter}" ${what}: ${clip(redactor.maskError(words), 2_000)}`;

  if (typeof status === "number" && status >= 400) {
    const message = say(`answered ${status}`);
    if (status !== 429 && status < 500) return { fault: refusal(status, words, message, plan), free: true };
    const wait = retryAfterMs(responseHeaders);
    const fault: ModelFault = {
      code: MODEL_UNAVAILABLE,
      message,
      retryable: "yes",
      retryAfterMs: wait,
      data: { status },
    };
    // A gateway that timed out may have left the model running, and the call may be billed.
    return { fault, free: status !== 504 && status !== 524 };
  }
  if (NOT_SENDABLE.test(String(name))) {
    const code = /Load/.test(String(name)) ? "no_route" : "input_invalid";
    return { fault: { code, message: say("cannot be called"), retryable: "no" }, free: true };
  }
  const free = causes.some(({ code }) => wasNeverSent(code));
  const broken = error instanceof BrokenStream;
  if (broken || name === "AI_APICallError" || causes.some(({ code }) => typeof code === "string")) {
    const message = say(broken ? "broke off its stream" : "cannot be reached");
    return { fault: { code: MODEL_UNAVAILABLE, message, retryable: "yes" }, free };
  }
  return { fault: { code: "model_failed", message: say("failed"), retryable: "no" }, free };
}
