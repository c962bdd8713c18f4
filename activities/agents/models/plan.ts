import type { Feature, ModelRequest } from "../../../contracts/agents/model-call.js";
import { schemaInstruction } from "../../../contracts/agents/reply-json.js";
import { RunError } from "../../../contracts/errors.js";
import { wellFormed } from "../../../contracts/json.js";
import type { Model, SdkCallOptions } from "./model.js";
import { promptOf } from "./prompt.js";
import { type AssistantMessage, type Message, textOf } from "./transcript.js";

/** OpenAI refuses a lower output limit. */
const LEAST_OUTPUT_TOKENS = 16;

/**
 * How to ask for the next reply. `options` lacks the output limit, which the budget may lower from `most` to `least`.
 */
export interface CallPlan {
  options: SdkCallOptions;
  most: number;
  least: number;
  /** The unfinished reply that ends the prompt, for the model to continue. */
  continued?: AssistantMessage;
  /** The cut-off reply that this call generates again, with a higher limit. */
  replaced?: AssistantMessage;
  /** What the request relies on that a provider might refuse. */
  feature?: Feature;
  hasFiles: boolean;
  /** What the reply must record as its `binding`. */
  binding?: string;
}

export function truncated(limit: number, why: string): RunError {
  const message = `the reply was cut off at ${limit} output tokens, and ${why}`;
  return new RunError("output_truncated", message, { data: { stop_reason: "max_tokens" } });
}

function canContinue(reply: AssistantMessage, { adapter, without }: ModelRequest, model: Model): boolean {
  if (without.includes("prefill")) return false;
  if (reply.unfinished === "paused") return reply.adapter === adapter;
  const plain = reply.unfinished === "text" && reply.parts.every(({ type }) => type === "text");
  return model.prefills === true && plain && textOf(reply).trim() !== "";
}

/**
 * Plans the next call. An unfinished reply is continued or generated again, never prompted by a made-up user message.
 */
export function planCall(request: ModelRequest, model: Model, messages: Message[]): CallPlan {
  const { adapter, tools, replySchema, without, outputLimit = model.outputTokens.usual } = request;
  const last = messages.at(-1);
  const unfinished = last?.role === "assistant" && last.unfinished !== undefined ? last : undefined;
  const continued = unfinished && canContinue(unfinished, request, model) ? unfinished : undefined;
  const replaced = continued === undefined && unfinished?.unfinished !== "paused" ? unfinished : undefined;

  const ceiling = model.prefills ? model.outputTokens.most : Math.max(model.outputTokens.most, outputLimit);
  const most = Math.min(Math.max(outputLimit, 2 * (replaced?.limit ?? 0)), ceiling);
  if (replaced !== undefined && most <= replaced.limit) throw truncated(replaced.limit, `"${adapter}" allows no more`);

  // A schema constrains a reply from its first token, so it cannot apply to a continuation.
  const constrained = replySchema?.type === "object" && continued === undefined && !without.includes("native_schema");
  const native = constrained ? model.nativeSchema?.(wellFormed(replySchema), tools.length > 0) : undefined;
  const sent = unfinished === continued ? messages : messages.slice(0, -1);
  const offered = tools.map(({ schema, ...tool }) => ({ type: "function", ...tool, inputSchema: schema }) as const);
  return {
    options: {
      prompt: wellFormed(promptOf(sent, adapter, replySchema && schemaInstruction(replySchema))),
      tools: offered.length > 0 ? wellFormed(offered) : undefined,
      providerOptions: model.providerOptions,
      ...native,
    },
    most,
    least: Math.min(most, Math.max(LEAST_OUTPUT_TOKENS, (replaced?.limit ?? 0) + 1)),
    continued,
    replaced,
    feature: continued === undefined ? native && "native_schema" : "prefill",
    hasFiles: messages.some((message) => message.role === "user" && (message.files?.length ?? 0) > 0),
  };
}
