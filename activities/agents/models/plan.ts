import type { Feature, ModelRequest } from "../../../contracts/agents/model-call.js";
import { schemaInstruction } from "../../../contracts/agents/reply-json.js";
import { isForced } from "../../../contracts/agents/settings.js";
import { type AssistantMessage, type Message, textOf } from "../../../contracts/agents/transcript.js";
import { RunError } from "../../../contracts/errors.js";
import { replyFormFor, toolsFor } from "../schemas/forms.js";
import { withCacheMarkers } from "./cache-markers.js";
import { chooseTools, mergeProviderOptions, samplingOf, thinkingOf } from "./call-settings.js";
import type { Model, SdkCallOptions } from "./model.js";
import { promptOf } from "./prompt.js";
import { bindsThinking, withoutStaleThinking } from "./thinking-binding.js";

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
  hasToolFiles: boolean;
  /** What the reply must record as its `binding`. */
  binding?: string;
}

export function truncated(limit: number, why: string): RunError {
  const message = `the reply was cut off at ${limit} output tokens, and ${why}`;
  return new RunError("output_truncated", message, { data: { stop_reason: "max_tokens" } });
}

function canContinue(reply: AssistantMessage, request: ModelRequest, model: Model): boolean {
  const { adapter, without, settings } = request;
  if (without.includes("prefill")) return false;
  if (reply.unfinished === "paused") {
    return reply.adapter === adapter && reply.parts.some((part) => part.type === "text" && part.text.trim() !== "");
  }
  // A forced call and Claude's thinking must each begin the reply.
  if (isForced(settings?.toolChoice) || thinkingOf(request) !== undefined) return false;
  const plain = reply.unfinished === "text" && reply.parts.every(({ type }) => type === "text");
  return model.prefills === true && plain && textOf(reply).trim() !== "";
}

/** Returns the prompt and the tools of a request, with the binding of its reply. */
function conversationOf(
  request: ModelRequest,
  model: Model,
  messages: Message[],
): Pick<SdkCallOptions, "prompt" | "tools" | "toolChoice"> & { binding?: string } {
  const { adapter, without, replySchema } = request;
  const { sdk } = model;
  const { instruction, ...choosing } = chooseTools(toolsFor(sdk, request.tools), request, model);
  const instructions = [replySchema && schemaInstruction(replySchema), instruction];
  const rendered = promptOf(messages, { adapter, sdk, without }, instructions);
  const { prompt, binding } = bindsThinking(sdk.modelId)
    ? withoutStaleThinking(rendered, choosing.tools)
    : { prompt: rendered.prompt, binding: undefined };
  return { prompt: withCacheMarkers(prompt, request, model), binding, ...choosing };
}

/**
 * Plans the next call. An unfinished reply is continued or generated again, never prompted by a made-up user message.
 */
export function planCall(request: ModelRequest, model: Model, messages: Message[]): CallPlan {
  const { adapter, tools, replySchema, settings, without, outputLimit = model.outputTokens.usual } = request;
  const last = messages.at(-1);
  const unfinished = last?.role === "assistant" && last.unfinished !== undefined ? last : undefined;
  const continued = unfinished && canContinue(unfinished, request, model) ? unfinished : undefined;
  // What a turn that failed has left may have been stopped by anything, so it is no reason for a higher limit.
  const hitLimit = request.generation > 0 && unfinished?.unfinished !== "paused";
  const replaced = continued === undefined && hitLimit ? unfinished : undefined;

  const ceiling =
    model.vendor === "anthropic" ? model.outputTokens.most : Math.max(model.outputTokens.most, outputLimit);
  const floor = model.vendor === "openai" ? LEAST_OUTPUT_TOKENS : 1;
  const most = Math.min(Math.max(outputLimit, floor, 2 * (replaced?.limit ?? 0)), ceiling);
  if (replaced !== undefined && most <= replaced.limit) throw truncated(replaced.limit, `"${adapter}" allows no more`);

  // A schema constrains a reply from its first token, so it cannot apply to a continuation.
  const constrained = replySchema !== undefined && continued === undefined && !without.includes("native_schema");
  const form = constrained ? replyFormFor(model.sdk, replySchema) : undefined;
  const native = form && model.nativeSchema?.(form, tools.length > 0);
  const sent = unfinished === continued ? messages : messages.slice(0, -1);
  const { binding, ...conversation } = conversationOf(request, model, sent);
  return {
    options: {
      ...conversation,
      ...samplingOf(request),
      responseFormat: native?.responseFormat,
      providerOptions: mergeProviderOptions(model.providerOptions, native?.providerOptions, settings?.providerOptions),
    },
    most,
    least: Math.min(most, Math.max(LEAST_OUTPUT_TOKENS, (replaced?.limit ?? 0) + 1)),
    continued,
    replaced,
    feature: continued === undefined ? native && "native_schema" : "prefill",
    hasFiles: messages.some((message) => message.role === "user" && (message.files?.length ?? 0) > 0),
    hasToolFiles:
      !without.includes("tool_files") && messages.some((message) => message.role === "tool" && message.files),
    binding,
  };
}
