import type { Message } from "../contracts/agents/transcript.js";
import { sha256 } from "./content.js";

/** What makes a message the one that it is. A result is known by its call, since a retry may replace its placeholder. */
function identityOf(message: Message): unknown {
  if (message.role === "tool") return message.id;
  if (message.role === "user") return [message.text, message.files?.map(({ data }) => data)];
  if (message.role !== "assistant") return message.text;
  return message.parts.map((part) => (part.type === "call" ? [part.id, part.name, part.arguments] : part.text));
}

/**
 * Returns an id for each message, in the same order. An id is a hash of its message and of the id before it, so nothing
 * that comes later changes it. System prompts and summaries are left out of the chain, since they come and go.
 */
export function messageIds(messages: Message[]): string[] {
  let before = "";
  return messages.map((message) => {
    const id = `msg_${sha256(JSON.stringify([before, message.role, identityOf(message)])).slice(0, 24)}`;
    if (message.role !== "system" && message.role !== "summary") before = id;
    return id;
  });
}
