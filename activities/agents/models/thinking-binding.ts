// Claude binds each thinking block to what came before it: the system prompt, the tools and the earlier messages. It
// refuses a request in which any of those has changed, as they do when a session goes on in a step with other tools or
// another schema. So each reply records a digest of what it answered, and its thinking is sent back only while the
// same precedes it. The digest covers earlier thinking too, so a block that is left out takes all later ones with it.
//
// Anthropic can drop such blocks itself, with `blockBinding`. That is a beta, which older models, `between_tools`
// thinking and some gateways refuse.

import { createHash } from "node:crypto";
import type { PromptMessage, SdkCallOptions } from "./model.js";
import type { Rendered } from "./prompt.js";

export const bindsThinking = (modelId: string): boolean => /claude/i.test(modelId);

/** Returns the prompt without the thinking that no longer holds, and the binding of the reply to it. */
export function withoutStaleThinking(
  { prompt, replies }: Rendered,
  tools: SdkCallOptions["tools"],
): { prompt: PromptMessage[]; binding: string } {
  const hash = createHash("sha256").update(JSON.stringify(tools ?? []));
  const digest = (): string => hash.copy().digest("base64url").slice(0, 22);
  const turnStart = prompt.findLastIndex(({ role }) => role === "user");
  const kept: PromptMessage[] = [];
  let binding = "";
  for (const [index, message] of prompt.entries()) {
    let sent = message;
    if (message.role === "assistant") {
      // If this message ends the prompt, the reply continues it, and so follows the same.
      binding = digest();
      // Release 0.1.0 recorded no binding. Within a turn nothing has changed, and Claude may insist on the thinking.
      const recorded = replies.get(message)?.binding ?? (index > turnStart ? binding : undefined);
      if (recorded !== binding)
        sent = { ...message, content: message.content.filter(({ type }) => type !== "reasoning") };
    }
    if (sent.content.length === 0) continue;
    hash.update(JSON.stringify(sent));
    kept.push(sent);
  }
  return { prompt: kept, binding: kept.at(-1)?.role === "assistant" ? binding : digest() };
}
