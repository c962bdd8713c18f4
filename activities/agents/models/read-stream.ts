import { keptRawReason, type StopReason, stopReasonOf } from "../../../contracts/agents/stop-reasons.js";
import type { ReplyPart } from "../../../contracts/agents/transcript.js";
import type { Usage } from "../../../contracts/envelope.js";
import { messageOf } from "../../../contracts/errors.js";
import { defined } from "../../../contracts/json.js";
import { isMissingFinishReason } from "../../../internals/ai-sdk-finish-reason.js";
import { AnswerText, type OnText } from "./answer-text.js";
import type { Model, StreamPart } from "./model.js";
import { ReplyParts } from "./reply-parts.js";

type Finish = Extract<StreamPart, { type: "finish" }>;

/** A response that has properly ended. */
export interface ModelResponse {
  parts: ReplyPart[];
  /** A tool call was cut off, and is not among the parts. */
  cutCall: boolean;
  /** The provider ran tools of its own on the way. */
  ranTools: boolean;
  reason?: StopReason;
  raw?: string;
  /** Absent if the provider did not say. */
  usage?: Usage;
  /** What the provider's package has said of settings that it did not send. */
  warnings?: string[];
}

/** A stream that began, and then failed or closed before its ending. */
export class BrokenStream extends Error {}

/** The stop reasons for the SDK's own finish reasons, which are used when a model gives no raw one. */
const unifiedReasons: Partial<Record<Finish["finishReason"]["unified"], StopReason>> = {
  length: "max_tokens",
  "content-filter": "content_filter",
  "tool-calls": "tool_calls",
};

function reasonOf({ finishReason: { unified, raw } }: Finish, first = raw, model: Model): StopReason | undefined {
  // OpenAI's protocols carry a refusal in the content, beside an ordinary ending.
  if (unified === "content-filter" && (first === "stop" || first === "completed")) return "refusal";
  if (first === undefined) return unifiedReasons[unified];
  const reason = stopReasonOf(first);
  // For a raw reason that Perdure does not know, the SDK's reading is the best there is.
  if (reason !== "unknown" || first !== raw || model.vendor === "openai") return reason;
  return unified === "stop" ? "completed" : (unifiedReasons[unified] ?? reason);
}

/** Where Anthropic's, the Chat Completions and the Responses protocol say why a reply ended. */
interface Chunk {
  delta?: { stop_reason?: unknown };
  choices?: { finish_reason?: unknown }[];
  type?: unknown;
  response?: { incomplete_details?: { reason?: unknown } };
}

/** Returns the stop reason in a provider's raw chunk. The SDKs keep the last one, but only the first may count. */
function rawReasonIn(chunk: unknown): string | undefined {
  const { delta, choices, type, response } = (chunk ?? {}) as Chunk;
  const status = /^response\.(completed|incomplete)$/.exec(String(type))?.[1];
  const reason = delta?.stop_reason ?? choices?.[0]?.finish_reason ?? response?.incomplete_details?.reason ?? status;
  return typeof reason === "string" && reason !== "" ? reason : undefined;
}

function usageOf({ usage: { inputTokens, outputTokens, raw } }: Finish): Usage | undefined {
  if (!inputTokens.total && !outputTokens.total) return undefined;
  const input = inputTokens.total ?? 0;
  const total = Number(raw?.total_tokens) || 0;
  return defined({
    input_tokens: input,
    // xAI, and Gemini behind its compatible endpoint, bill for reasoning but count it only in the total.
    output_tokens: Math.max(outputTokens.total ?? 0, total - input),
    cache_read_tokens: inputTokens.cacheRead || undefined,
    cache_write_tokens: inputTokens.cacheWrite || undefined,
  });
}

function unsupportedIn({ warnings = [] }: Extract<StreamPart, { type: "stream-start" }>): string[] | undefined {
  const unsupported = warnings.flatMap((warning) =>
    warning.type === "unsupported" ? [warning.details ?? `${warning.feature} is not supported`] : [],
  );
  return unsupported.length > 0 ? unsupported : undefined;
}

/** Reads a response up to its first `finish`. A transport error fails it, even after a stop reason has arrived. */
export async function readStream(
  stream: ReadableStream<StreamPart>,
  model: Model,
  onText: OnText,
  continues = false,
  onReasoning: (delta: string) => void = () => {},
): Promise<ModelResponse> {
  const parts = new ReplyParts(new AnswerText(onText, onReasoning, continues));
  let firstRaw: string | undefined;
  let warnings: string[] | undefined;
  try {
    for await (const event of stream) {
      if (event.type === "raw") firstRaw ??= rawReasonIn(event.rawValue);
      else if (event.type === "stream-start") warnings = unsupportedIn(event);
      else if (event.type === "reasoning-delta") onReasoning(event.delta);
      else if (event.type === "error") {
        if (!(isMissingFinishReason(event.error) && model.ended?.())) throw event.error;
      } else if (event.type === "finish") {
        const { unified, raw = firstRaw } = event.finishReason;
        if (raw === undefined && (unified === "other" || unified === "error") && !model.ended?.()) break;
        const reason = reasonOf(event, firstRaw, model);
        return {
          ...parts.finish(reason),
          reason,
          raw: keptRawReason(firstRaw ?? raw),
          usage: usageOf(event),
          warnings,
        };
      }
      parts.add(event);
    }
  } catch (error) {
    throw new BrokenStream(messageOf(error), { cause: error });
  }
  throw new BrokenStream("it closed before the reply had ended");
}
