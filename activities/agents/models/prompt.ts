import type { Feature, InputMessage } from "../../../contracts/agents/model-call.js";
import {
  type AssistantMessage,
  argumentsOf,
  type Message,
  type ReplyPart,
  type SummaryMessage,
} from "../../../contracts/agents/transcript.js";
import { type JsonObject, wellFormed } from "../../../contracts/json.js";
import { withCallIds } from "./call-ids.js";
import type { ModelName, PromptMessage } from "./model.js";
import { fileSupportOf, toolResultOf } from "./tool-result.js";

type PartOf<Role> = Extract<PromptMessage, { role: Role; content: unknown[] }>["content"][number];

/** Who is sent a transcript. Any model may be sent any other's, as a fallback or by a later step. */
export interface Reader {
  adapter: string;
  sdk: ModelName;
  without: readonly Feature[];
}

export interface Rendered {
  prompt: PromptMessage[];
  /** The reply from which each of the prompt's assistant messages was made. */
  replies: Map<PromptMessage, AssistantMessage>;
}

/** A model may call a tool by a name that it has made up, and that no provider would take back. */
const validName = (name: string): string =>
  name
    .replace(/[^\w-]/g, "_")
    .replace(/^(?![a-z_])/i, "_")
    .slice(0, 64);

/** Gemini, since its third version, refuses a call without a signature. Google gives this one for another model's. */
const FOREIGN_CALL = { google: { thoughtSignature: "skip_thought_signature_validator" } };

const signsCalls = (modelId: string): boolean => /gemini-(?![12]\b)/i.test(modelId);

/** The OpenAI-compatible package reports Gemini's signature under the provider's name, but reads it under "google". */
function callOptions({ metadata }: ReplyPart, { provider }: ModelName): Record<string, JsonObject> | undefined {
  const [name, { thoughtSignature, ...rest }] = Object.entries(metadata ?? {})[0] ?? ["", {}];
  if (thoughtSignature === undefined || !provider.endsWith(".chat")) return metadata;
  return { ...metadata, [name]: rest, google: { thoughtSignature } };
}

/**
 * Returns what may be sent of a reply. Reasoning, and metadata such as signatures, go only to the adapter that wrote
 * them, and only with a reply that is whole or is being continued.
 */
function assistantParts(reply: AssistantMessage, reader: Reader, continued: boolean): PartOf<"assistant">[] {
  const intact = continued || reply.unfinished === undefined;
  const own = reply.adapter === reader.adapter && intact && !reader.without.includes("reasoning");
  const firstCall = reply.parts.find(({ type }) => type === "call");
  const parts = reply.parts.flatMap((part): PartOf<"assistant">[] => {
    if (part.type === "call") {
      const foreign = part === firstCall && signsCalls(reader.sdk.modelId) ? FOREIGN_CALL : undefined;
      // The call that was signed may have been cut off, and left out.
      const providerOptions = (own ? callOptions(part, reader.sdk) : undefined) ?? foreign;
      const input = argumentsOf(part) ?? {};
      return [{ type: "tool-call", toolCallId: part.id, toolName: validName(part.name), input, providerOptions }];
    }
    const text = own ? part.text : part.text.slice(part.aside);
    const kept = part.type === "reasoning" ? own : text.trim() !== "";
    return kept ? [{ type: part.type, text, providerOptions: own ? part.metadata : undefined }] : [];
  });
  // Anthropic and OpenAI both refuse reasoning that leads to nothing.
  if (firstCall !== undefined) return parts;
  return parts.slice(0, parts.findLastIndex(({ type }) => type !== "reasoning") + 1);
}

function userParts({ text, files = [] }: Extract<InputMessage, { role: "user" }>, { sdk }: Reader): PartOf<"user">[] {
  const parts = files.map(({ mediaType, data }) => ({ type: "file", mediaType, data: data as string }) as const);
  if (text.trim() !== "") return [...parts, { type: "text", text }];
  if (parts.length > 0) return parts;
  // These refuse a blank message, and without it the roles would not alternate.
  return [
    { type: "text", text: /claude|anthropic|gemini|google/i.test(sdk.provider + sdk.modelId) ? "(empty)" : text },
  ];
}

const summaryText = ({ text }: SummaryMessage): string =>
  `The earlier part of this conversation is left out. This is your record of it:\n\n<summary>\n${text}\n</summary>\n\n`;

/** Mistral refuses a user's message straight after a tool's, as a tool's files or a turn that has failed may leave one. */
const needsReplyToResults = ({ provider, modelId }: ModelName): boolean =>
  /(mi|mini|magi|code|dev)stral|[mp]ixtral/i.test(provider + modelId);

const NO_REPLY: PromptMessage = { role: "assistant", content: [{ type: "text", text: "(no reply)" }] };

/** Returns a transcript in the AI SDK's form. Only the latest system prompt is used, with `instructions` added to it. */
export function promptOf(messages: Message[], reader: Reader, instructions: (string | undefined)[]): Rendered {
  const latest = messages.findLast((message) => message.role === "system")?.text;
  const system = [latest, ...instructions].filter((text) => text?.trim()).join("\n\n");
  const prompt: PromptMessage[] = system === "" ? [] : [{ role: "system", content: system.toWellFormed() }];
  const replies = new Map<PromptMessage, AssistantMessage>();
  const support = fileSupportOf(reader.sdk, reader.without);

  // Many chat templates demand that roles alternate, so a prompt that got no reply is joined by the next.
  const addUser = (content: PartOf<"user">[]): void => {
    const before = prompt.at(-1);
    if (before?.role === "tool" && needsReplyToResults(reader.sdk)) prompt.push(NO_REPLY);
    if (before?.role === "user") before.content.push(...content);
    else prompt.push({ role: "user", content });
  };

  const sent = withCallIds(messages, reader.adapter);
  let attached: PartOf<"user">[] = [];
  for (const [index, message] of sent.entries()) {
    if (message.role === "user") addUser(wellFormed(userParts(message, reader)));
    else if (message.role === "summary") addUser([{ type: "text", text: summaryText(message).toWellFormed() }]);
    else if (message.role === "assistant") {
      const content = wellFormed(assistantParts(message, reader, index === sent.length - 1));
      if (content.length === 0) continue;
      const next: PromptMessage = { role: "assistant", content };
      prompt.push(next);
      replies.set(next, message);
    } else if (message.role === "tool") {
      const { output, after } = wellFormed(toolResultOf(message, support));
      const toolCallId = message.id.toWellFormed();
      const part = { type: "tool-result", toolCallId, toolName: validName(message.name), output } as const;
      const before = prompt.at(-1);
      // Google wants the results of one round in one message.
      if (before?.role === "tool") before.content.push(part);
      else prompt.push({ role: "tool", content: [part] });
      attached.push(...after);
      if (attached.length === 0 || sent[index + 1]?.role === "tool") continue;
      addUser(attached);
      attached = [];
    }
  }
  return { prompt, replies };
}
