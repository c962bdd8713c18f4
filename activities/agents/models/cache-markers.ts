import type { ModelRequest } from "../../../contracts/agents/model-call.js";
import { isForced } from "../../../contracts/agents/settings.js";
import { type Model, type PromptMessage, speaksAnthropic } from "./model.js";

const MARKER = { anthropic: { cacheControl: { type: "ephemeral" } } };

/**
 * Whether to ask for the prompt to be cached. Only Anthropic must be asked. A write costs a quarter more than plain
 * input, so a lone question goes without.
 */
function shouldCache(prompt: PromptMessage[], { promptCache, tools, settings }: ModelRequest, model: Model): boolean {
  if (!speaksAnthropic(model)) return false;
  // The user has chosen Anthropic's automatic marker, perhaps with a longer life, which may not follow one of ours.
  if (settings?.providerOptions?.anthropic?.cacheControl !== undefined) return false;
  return promptCache ?? (tools.length > 0 || prompt.some(({ role }) => role === "assistant"));
}

/**
 * Marks the ends of the prefixes that another request may share. Anthropic allows four markers, and these are three:
 *
 * - The system prompt, which with the tools is the same for every item of a fan-out.
 * - The last message, from which the next request goes on. An opening prompt with a forced call has none, since the
 *   next request is not forced, and that makes it miss the cached messages.
 * - In a tool round, the end of the previous request, since a marker finds an entry only up to 20 blocks before it.
 *   After a new prompt, the reply before it instead, which every fork of the session shares.
 */
export function withCacheMarkers(prompt: PromptMessage[], request: ModelRequest, model: Model): PromptMessage[] {
  if (!shouldCache(prompt, request, model)) return prompt;
  // A prefill is left out, since the reply will be joined to it.
  const last = prompt.findLastIndex(({ role }) => role !== "assistant");
  const reply = prompt.findLastIndex(({ role }, index) => role === "assistant" && index < last);
  const shared = prompt[reply + 1]?.role === "tool" ? reply - 1 : reply;
  const marked = reply === -1 && isForced(request.settings?.toolChoice) ? [] : [shared, last];
  return prompt.map((message, index) =>
    message.role === "system" || marked.includes(index) ? { ...message, providerOptions: MARKER } : message,
  );
}
