import type { ModelFault, ModelRequest } from "../../../contracts/agents/model-call.js";
import { CONTEXT_FULL, stopData } from "../../../contracts/agents/stop-reasons.js";
import { type Message, textOf } from "../../../contracts/agents/transcript.js";
import type { Model } from "./model.js";
import type { ModelResponse } from "./read-stream.js";

/** A reply that is cut off at under this share of its output limit was not cut off by that limit. */
const FAR_SHORT = 0.75;

/** No context window is smaller than 512 tokens, and a server may count a few less than it holds. */
const LEAST_CONTEXT = 500;

/** The call that a response answers. */
interface Asked {
  request: ModelRequest;
  model: Model;
  limit: number;
  messages: Message[];
  /** The response goes on with the last of the messages, which is unfinished. */
  continues: boolean;
}

/** Ollama, llama.cpp and others say `length` for a full context window too, and no higher limit helps with that. */
function fullContext({ reason, raw, usage }: ModelResponse, { request, model, limit }: Asked): ModelFault | undefined {
  const { adapter, compact } = request;
  // Without compaction nothing can be done about it, and the workflow ends the turn by the stop reason.
  if (raw === CONTEXT_FULL && compact !== undefined) {
    const message = `the reply was cut off because the context window of "${adapter}" is full`;
    return {
      code: "output_truncated",
      message,
      retryable: "no",
      data: stopData("max_tokens", raw, "context_overflow"),
    };
  }
  if (reason !== "max_tokens" || usage === undefined || model.namesFullContext) return undefined;
  const { input_tokens: input, output_tokens: output } = usage;
  if (output >= limit * FAR_SHORT || input + output < LEAST_CONTEXT) return undefined;
  return {
    code: "output_truncated",
    message:
      `the context window of "${adapter}" is full: it stopped at ${output} of the ${limit} output tokens that it was ` +
      `allowed, after ${input} of input, and may have dropped earlier messages. Send less, or give the server a larger ` +
      "context (for Ollama, OLLAMA_CONTEXT_LENGTH). A server with an output limit of its own stops in the same way.",
    retryable: "no",
    data: stopData(reason, raw, "context_overflow"),
  };
}

function worthRepeating(reason: string, message: string, raw: string | undefined): ModelFault {
  return { code: "agent_stopped", message, retryable: "yes", data: stopData("failed", raw, reason) };
}

function noAnswer(response: ModelResponse, { request, messages, continues }: Asked): ModelFault | undefined {
  const { parts, reason = "completed", raw, ranTools } = response;
  if (reason !== "completed" || parts.some(({ type }) => type === "call")) return undefined;
  const last = messages.at(-1);
  const before = continues && last?.role === "assistant" ? textOf(last) : "";
  if ((before + textOf(response)).trim() !== "") return undefined;
  // Current models hide the text of their reasoning. A message after it, though empty, shows that they had no answer.
  const reasoned =
    parts.at(-1)?.type === "reasoning" || parts.some((part) => "text" in part && part.text.trim() !== "");
  // A model that was asked to act may have nothing to add once it has.
  const hasActed = ranTools || messages.findLast(({ role }) => role === "user" || role === "tool")?.role === "tool";
  if (hasActed && !reasoned) return undefined;
  const what = reasoned ? "reasoning or commentary, but no answer" : "an empty reply";
  return worthRepeating("empty_reply", `"${request.adapter}" gave ${what}`, raw);
}

/** Returns the fault of a response that ended properly, and yet can be neither used nor continued. */
export function unusableReply(response: ModelResponse, asked: Asked): ModelFault | undefined {
  const { raw } = response;
  if (raw?.toUpperCase() !== "MALFORMED_FUNCTION_CALL")
    return fullContext(response, asked) ?? noAnswer(response, asked);
  return worthRepeating(
    "malformed_call",
    `"${asked.request.adapter}" wrote a tool call that its provider could not read (${raw})`,
    raw,
  );
}
