import type { InputMessage } from "../../../contracts/agents/model-call.js";
import { isRecord, type Json, type JsonObject } from "../../../contracts/json.js";
import { isStoredRef, wireBytes } from "../../../contracts/values.js";
import { getContent } from "../../../storage/content.js";
import type { Storage } from "../../../storage/storage.js";
import { putValue, resolveValue, VALUES_AREA } from "../../../storage/values.js";

/** What only the provider understands and wants back, such as the signature of its reasoning. */
type Metadata = Record<string, JsonObject>;

export type TextPart = {
  type: "text" | "reasoning";
  text: string;
  /** The length of the text's start that is no part of the answer: reasoning, commentary or a summary. */
  aside?: number;
  metadata?: Metadata;
};

export type CallPart = { type: "call"; id: string; name: string; arguments: string; metadata?: Metadata };

export type ReplyPart = TextPart | CallPart;

export type AssistantMessage = {
  role: "assistant";
  adapter: string;
  parts: ReplyPart[];
  /** The next reply either continues this one or replaces it. `"call"` was cut off in a tool call's arguments. */
  unfinished?: "text" | "call" | "paused";
  /** The output limit that it was generated under. */
  limit: number;
  continues?: true;
  /** A digest of the system prompt, the tools and the messages that it answered, as they were sent. */
  binding?: string;
  /** The tokens that the provider reported for its call. */
  tokens?: { input: number; output: number };
  /** In a capped run: digests of what that call was sent, by which a later call finds what is unchanged. */
  asked?: { system: string; tools: string; messages: string };
};

type BrokenReply = Pick<AssistantMessage, "adapter" | "limit" | "continues"> & { text: string };

export type Message = InputMessage | AssistantMessage;

/** What one model call has added. A transcript is a list of pages, and each of them is stored once. */
type Page = { v: 1; messages: Message[] };

export const textOf = ({ parts }: Pick<AssistantMessage, "parts">): string =>
  parts.map((part) => (part.type === "text" ? part.text.slice(part.aside) : "")).join("");

/** Returns a call's arguments, unless they are no JSON object. */
export function argumentsOf(call: CallPart): object | undefined {
  try {
    const parsed = JSON.parse(call.arguments);
    return isRecord(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Joins a reply and its continuation. A prefill is sent without its trailing whitespace, which the model may or may not
 * write again. So the join keeps the second part's leading whitespace if it has any, and otherwise the first's.
 */
export function joined(first: AssistantMessage, second: AssistantMessage): AssistantMessage {
  const [last, next] = [first.parts.at(-1), second.parts[0]];
  const parts = [...first.parts, ...second.parts];
  if (last?.type === "text" && next?.type === "text" && last.aside !== last.text.length && next.aside === undefined) {
    const text = (/^\s/.test(next.text) ? last.text.trimEnd() : last.text) + next.text;
    parts.splice(first.parts.length - 1, 2, { ...next, text, aside: last.aside });
  }
  // Thinking in the continuation is bound to the first part as that was sent, and text is not sent as it is joined.
  const intact =
    second.parts.every(({ type }) => type !== "reasoning") ||
    (second.binding === first.binding && first.parts.every(({ type }) => type !== "text"));
  return { ...second, parts, limit: first.limit + second.limit, binding: intact ? first.binding : "" };
}

function mergeContinuations(messages: Message[]): Message[] {
  const whole: Message[] = [];
  for (const message of messages) {
    const before = whole.at(-1);
    const follows = before?.role === "assistant" && before.unfinished !== undefined && message.role === "assistant";
    if (follows) whole.pop();
    whole.push(follows && message.continues ? joined(before, message) : message);
  }
  return whole;
}

/** A conversation in storage. History holds one reference to it for each call, whatever its length. */
export class Transcript {
  private constructor(
    private readonly storage: Storage,
    /** References, or the pages themselves if they came from a user's cache. */
    private readonly pages: Json[],
    private readonly said: InputMessage[],
    /** All the messages, with stored files and tools' outputs loaded. */
    readonly messages: Message[],
  ) {}

  static async open(storage: Storage, stored: Json | undefined, said: InputMessage[]): Promise<Transcript> {
    const list = isStoredRef(stored)
      ? JSON.parse((await getContent(storage, VALUES_AREA, stored.sha256)).toString())
      : stored;
    const pages: Json[] = list ?? [];
    const latest: Page = { v: 1, messages: said };
    const read = (await Promise.all([...pages, latest].map((page) => resolveValue(storage, page)))) as Page[];
    return new Transcript(storage, pages, said, mergeContinuations(read.flatMap(({ messages }) => messages)));
  }

  /** Stores the new messages and the reply to them, and returns a reference to the whole transcript. */
  async saveWith(reply: AssistantMessage): Promise<Json> {
    const put = async (wire: Json): Promise<Json> =>
      (await putValue(this.storage, { wire, bytes: wireBytes(wire) })).wire;
    // The round trip through JSON makes the page the same in memory as in storage.
    const page: Json = JSON.parse(JSON.stringify({ v: 1, messages: [...this.said, reply] } satisfies Page));
    return put(await Promise.all([...this.pages, page].map((entry) => (isStoredRef(entry) ? entry : put(entry)))));
  }

  /**
   * Saves the text that arrived before a call failed, if there is any, for the session to keep should the turn fail.
   * It never throws, since that would hide the call's own fault, and what the call was charged.
   */
  async saveBroken({ text, ...reply }: BrokenReply): Promise<Json | undefined> {
    if (text.trim() === "") return undefined;
    const parts = [{ type: "text", text } as const];
    return this.saveWith({ role: "assistant", ...reply, parts, unfinished: "text" }).catch(() => undefined);
  }
}
