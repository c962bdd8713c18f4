import type { InputMessage } from "../../../contracts/agents/model-call.js";
import { isRecord, type Json } from "../../../contracts/json.js";
import { decodeValue } from "../../../contracts/values.js";
import type { SdkCallOptions } from "./model.js";
import type { AssistantMessage, Message } from "./transcript.js";

type PromptMessage = SdkCallOptions["prompt"][number];
type AssistantPart = Extract<PromptMessage, { role: "assistant" }>["content"][number];

function jsonReplacer(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Map || value instanceof Set) return [...value];
  return value instanceof Uint8Array ? Buffer.from(value).toString("base64") : value;
}

/** A tool's output as the model reads it. */
function toolOutputText(wire: Json): string {
  const value = decodeValue(wire);
  return typeof value === "string" ? value : (JSON.stringify(value, jsonReplacer) ?? "null");
}

export function argumentsOf(text: string): object | undefined {
  try {
    const parsed = JSON.parse(text);
    return isRecord(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** Makes an id or a name from one provider valid for any other, since a fallback may be sent the same transcript. */
const portable = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, 64) || "_";

function assistantParts({ parts, adapter: author }: AssistantMessage, adapter: string): AssistantPart[] {
  const own = author === adapter;
  return parts.flatMap((part): AssistantPart[] => {
    const providerOptions = own ? part.metadata : undefined;
    if (part.type === "call") {
      const input = argumentsOf(part.arguments) ?? {};
      return [
        { type: "tool-call", toolCallId: portable(part.id), toolName: portable(part.name), input, providerOptions },
      ];
    }
    const text = own ? part.text : part.text.slice(part.aside);
    const kept = part.type === "reasoning" ? own : text.trim() !== "";
    return kept ? [{ type: part.type, text, providerOptions }] : [];
  });
}

function promptMessageOf(said: Exclude<InputMessage, { role: "system" }>): PromptMessage {
  if (said.role === "tool") {
    const output = { type: said.failed ? "error-text" : "text", value: toolOutputText(said.output) } as const;
    return {
      role: "tool",
      content: [{ type: "tool-result", toolCallId: portable(said.id), toolName: portable(said.name), output }],
    };
  }
  const files = (said.files ?? []).map(
    ({ mediaType, data }) => ({ type: "file", mediaType, data: data as string }) as const,
  );
  return { role: "user", content: [...files, { type: "text", text: said.text }] };
}

/** Returns a transcript in the AI SDK's form. Only the latest system prompt is used, with `instruction` added to it. */
export function promptOf(messages: Message[], adapter: string, instruction?: string): PromptMessage[] {
  const system = [messages.findLast((message) => message.role === "system")?.text, instruction].filter(Boolean);
  const prompt: PromptMessage[] = system.length > 0 ? [{ role: "system", content: system.join("\n\n") }] : [];
  for (const message of messages) {
    if (message.role === "system") continue;
    const next: PromptMessage =
      message.role === "assistant"
        ? { role: "assistant", content: assistantParts(message, adapter) }
        : promptMessageOf(message);
    const before = prompt.at(-1);
    // Google wants the results of one round in one message.
    if (before?.role === "tool" && next.role === "tool") before.content.push(...next.content);
    else if (next.content.length > 0) prompt.push(next);
  }
  return prompt;
}
