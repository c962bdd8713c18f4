import { isRecord, type JsonObject } from "../json.js";
import type { Spend } from "../spend.js";
import type { InputMessage } from "./model-call.js";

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

/** What a message's calls have cost. `nanoUsd` leaves out a call that is `unpriced`. */
export type MessageSpend = Spend & { unpriced?: true };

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
  /** With that of the replies which it continues or replaces. Absent from a reply that an earlier release stored. */
  spend?: MessageSpend;
};

/** What a model reads in place of the messages before it. */
export type SummaryMessage = {
  role: "summary";
  text: string;
  /** The model that wrote it. */
  adapter: string;
  spend?: MessageSpend;
  /** The position in the stored list of the first message that it does not replace. */
  covers: number;
  /** How many characters of the messages from there on it has taken in too, which were too long for one call. */
  ahead?: number;
  /** What is still sent word for word: the latest system prompt, and the prompt of a turn that it ends within. */
  carried: InputMessage[];
};

export type Message = InputMessage | AssistantMessage | SummaryMessage;

export const textOf = ({ parts }: Pick<AssistantMessage, "parts">): string =>
  parts.map((part) => (part.type === "text" ? part.text.slice(part.aside) : "")).join("");

/** Whether the message at `index` is a re-prompt, or the reply that led to one. Only a model is shown these. */
export function isOfReprompt(messages: readonly Message[], index: number): boolean {
  const message = messages[index];
  if (message?.role !== "assistant") return message?.role === "user" && message.reprompt === true;
  let next = index + 1;
  while (messages[next]?.role === "summary" || messages[next]?.role === "system") next++;
  return messages[next]?.role === "user" && isOfReprompt(messages, next);
}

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
