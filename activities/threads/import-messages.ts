import type { AssistantContent, ModelMessage, ToolResultPart, UserContent } from "ai";
import type { StoredFile } from "../../contracts/agents/adapters.js";
import type { InputMessage } from "../../contracts/agents/model-call.js";
import type { Message, ReplyPart } from "../../contracts/agents/transcript.js";
import { RunError } from "../../contracts/errors.js";
import { isRecord, type Json } from "../../contracts/json.js";
import { describeValue, listChoices } from "../../contracts/text.js";
import { encodeValue } from "../../contracts/values.js";
import type { Storage } from "../../storage/storage.js";
import { putValueIfLarge, readValue } from "../../storage/values.js";
import { putFile } from "../agents/files.js";
import { checkModelMessage } from "./check-model-message.js";

function refuse(field: string, problem: string): never {
  throw new RunError("input_invalid", `${field}: ${problem}`);
}

function storeData(storage: Storage, field: string, data: unknown, mediaType?: string): Promise<StoredFile> {
  const [, typeInUrl, inUrl] = (typeof data === "string" && /^data:([^;,]+);base64,(.*)$/s.exec(data)) || [];
  if (inUrl === undefined && typeof data === "string" && /^\w+:/.test(data))
    refuse(field, "it is a link, which Perdure does not fetch. Give the file's bytes, or a data: URL in base64.");
  return putFile(storage, { mediaType: mediaType ?? typeInUrl, data: inUrl ?? data }, field);
}

async function promptOf(storage: Storage, field: string, content: UserContent): Promise<InputMessage> {
  if (typeof content === "string") return { role: "user", text: content };
  const files: StoredFile[] = [];
  for (const [index, part] of content.entries()) {
    if (part.type === "text") continue;
    const data = part.type === "image" ? part.image : part.data;
    files.push(await storeData(storage, `${field}.content[${index}]`, data, part.mediaType));
  }
  const text = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
  return { role: "user", text, ...(files.length > 0 && { files }) };
}

/** The reply is no adapter's own, so its reasoning is kept but never sent, and its calls get new ids. */
function replyOf(field: string, content: AssistantContent): Message {
  const given = typeof content === "string" ? [{ type: "text", text: content } as const] : content;
  const parts = given.flatMap((part, index): ReplyPart[] => {
    if (part.type === "text" || part.type === "reasoning") return [{ type: part.type, text: part.text }];
    if (part.type === "tool-approval-request") return [];
    if (part.type === "tool-call" && !part.providerExecuted)
      return [{ type: "call", id: part.toolCallId, name: part.toolName, arguments: JSON.stringify(part.input ?? {}) }];
    const what = part.type === "file" ? "a file" : "a tool that the provider has run";
    return refuse(`${field}.content[${index}]`, `a reply cannot hold ${what}. Leave the part out, or give it as text.`);
  });
  return { role: "assistant", adapter: "", parts, limit: 0 };
}

async function resultOf(storage: Storage, field: string, part: ToolResultPart): Promise<InputMessage> {
  const { toolCallId: id, toolName: name, output } = part;
  const stored = async (value: unknown): Promise<Json> => (await putValueIfLarge(storage, encodeValue(value))).wire;
  if (output.type === "execution-denied")
    return { role: "tool", id, name, output: await stored(output.reason ?? "the call was denied"), failed: true };
  if (output.type !== "content") {
    const failed = output.type === "error-text" || output.type === "error-json";
    return { role: "tool", id, name, output: await stored(output.value), ...(failed && { failed }) };
  }
  const files: StoredFile[] = [];
  for (const [index, item] of output.value.entries()) {
    const where = `${field}.output.value[${index}]`;
    if ("data" in item) files.push(await storeData(storage, where, item.data, item.mediaType));
    else if (item.type !== "text") refuse(where, `"${item.type}" is not supported. Give text, or a file's data.`);
  }
  const text = output.value.flatMap((item) => (item.type === "text" ? item.text : [])).join("\n\n");
  return { role: "tool", id, name, output: await stored(text), ...(files.length > 0 && { files }) };
}

/** Every provider refuses a call whose result does not follow it, and a result without a call. */
function requirePairs(messages: ModelMessage[]): void {
  let open = new Set<string>();
  let caller = "";
  const requireAnswered = (): void => {
    if (open.size > 0) refuse(caller, `no "tool" message after it has the result of ${listChoices(open)}`);
  };
  for (const [index, { role, content }] of messages.entries()) {
    const parts = typeof content === "string" ? [] : content;
    if (role !== "tool") {
      requireAnswered();
      open = new Set(
        parts.flatMap((part) => (part.type === "tool-call" && !part.providerExecuted ? part.toolCallId : [])),
      );
      caller = `messages[${index}]`;
      continue;
    }
    for (const part of parts) {
      if (part.type !== "tool-result" || open.delete(part.toolCallId)) continue;
      refuse(
        `messages[${index}]`,
        `${describeValue(part.toolCallId)} is not an unanswered call of the reply before it`,
      );
    }
  }
  requireAnswered();
}

/** Turns what a step's `messages` gave, in wire form, into a transcript's messages. */
export async function messagesFrom(storage: Storage, wire: Json): Promise<Message[]> {
  const given = await readValue(storage, wire);
  if (!Array.isArray(given)) {
    const hint = isRecord(given) && Array.isArray(given.messages) ? '. Give its "messages".' : "";
    throw new RunError("input_invalid", `"messages" must give an array, but gave ${describeValue(given)}${hint}`);
  }
  const checked: ModelMessage[] = [];
  for (const [index, message] of given.entries()) checked.push(await checkModelMessage(message, `messages[${index}]`));
  requirePairs(checked);

  const messages: Message[] = [];
  for (const [index, { role, content }] of checked.entries()) {
    const field = `messages[${index}]`;
    if (role === "system") messages.push({ role, text: content });
    else if (role === "user") messages.push(await promptOf(storage, field, content));
    else if (role === "assistant") messages.push(replyOf(field, content));
    else {
      for (const [at, part] of content.entries())
        if (part.type === "tool-result") messages.push(await resultOf(storage, `${field}.content[${at}]`, part));
    }
  }
  return messages;
}
