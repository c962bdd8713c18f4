import type { AssistantContent, ModelMessage, ToolResultPart, UserContent } from "ai";
import type { StoredFile } from "../contracts/agents/adapters.js";
import type { InputMessage } from "../contracts/agents/model-call.js";
import { argumentsOf, isOfReprompt, type Message, type ReplyPart } from "../contracts/agents/transcript.js";
import type { Json } from "../contracts/json.js";
import { unrevive } from "../contracts/json-schema/revive.js";
import { decodeValue } from "../contracts/values.js";
import { messageIds } from "../storage/message-ids.js";

type Said<Role> = Extract<InputMessage, { role: Role }>;

const jsonReplacer = (key: string, value: unknown): unknown =>
  value instanceof Uint8Array ? Buffer.from(value).toString("base64") : unrevive(key, value);

/** Returns a value in wire form as the plain JSON that a model reads, in which a date is its ISO text. */
export const plainJson = (wire: Json): Json => JSON.parse(JSON.stringify(decodeValue(wire), jsonReplacer) ?? "null");

function fileOf({ mediaType, data, name }: StoredFile): { mediaType: string; data: string; filename?: string } {
  return { mediaType, data: data as string, ...(name !== undefined && { filename: name }) };
}

function userContent({ text, files = [] }: Said<"user">): UserContent {
  if (files.length === 0) return text;
  return [...files.map((file) => ({ type: "file", ...fileOf(file) }) as const), { type: "text", text }];
}

/** Text that is no part of the answer, such as what is inside `<think>`, becomes reasoning. */
function assistantContent(part: ReplyPart): Exclude<AssistantContent, string> {
  if (part.type === "call") {
    return [{ type: "tool-call", toolCallId: part.id, toolName: part.name, input: argumentsOf(part) ?? {} }];
  }
  const aside = part.type === "reasoning" ? part.text.length : (part.aside ?? 0);
  const pieces = [
    { type: "reasoning", text: part.text.slice(0, aside) },
    { type: "text", text: part.text.slice(aside) },
  ] as const;
  return pieces.filter(({ text }) => text !== "");
}

function toolOutput({ output, shown = output, files = [], failed }: Said<"tool">): ToolResultPart["output"] {
  const value = plainJson(shown);
  const text = typeof value === "string" ? value : JSON.stringify(value);
  if (failed) return { type: "error-text", value: text };
  if (files.length === 0) return typeof value === "string" ? { type: "text", value } : { type: "json", value };
  const attached = files.map((file) =>
    file.mediaType.startsWith("image/")
      ? ({ type: "image-data", mediaType: file.mediaType, data: file.data as string } as const)
      : ({ type: "file-data", ...fileOf(file) } as const),
  );
  return { type: "content", value: [{ type: "text", text }, ...attached] };
}

/** Returns a message in the AI SDK's shape, which has none for a summary and takes the system prompt separately. */
export function toModelMessage(message: Message): ModelMessage | undefined {
  if (message.role === "user") return { role: "user", content: userContent(message) };
  if (message.role === "assistant") return { role: "assistant", content: message.parts.flatMap(assistantContent) };
  if (message.role !== "tool") return undefined;
  const { id: toolCallId, name: toolName } = message;
  return { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output: toolOutput(message) }] };
}

/** A prompt, a reply or a tool's result, as it is stored, with its id. */
export interface ThreadMessage {
  id: string;
  message: Exclude<Message, { role: "system" | "summary" }>;
}

/** Returns the messages of a transcript that a thread's reader is shown. */
export function shownMessages(messages: Message[]): ThreadMessage[] {
  const ids = messageIds(messages);
  return messages.flatMap((message, index) =>
    message.role === "system" || message.role === "summary" || isOfReprompt(messages, index)
      ? []
      : [{ id: ids[index] as string, message }],
  );
}

/** Returns those messages in the AI SDK's shape. */
export const toModelMessages = (messages: Message[]): (ModelMessage & { id: string })[] =>
  shownMessages(messages).map(({ id, message }) => ({ id, ...(toModelMessage(message) as ModelMessage) }));
