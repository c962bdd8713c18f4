import type { ModelMessage } from "ai";
import type { InputMessage } from "../../contracts/agents/model-call.js";
import type { AssistantMessage, Message, MessageSpend } from "../../contracts/agents/transcript.js";
import type { Usage } from "../../contracts/envelope.js";
import { defined, type Json } from "../../contracts/json.js";
import { NANO_PER_USD } from "../../contracts/spend.js";
import { messageIds } from "../../storage/message-ids.js";
import { plainJson, toModelMessage } from "../model-messages.js";

/** Who wrote a reply or a summary, and what that took. A message that an application gave has none of these. */
export interface Authorship {
  adapter?: string;
  usage?: Usage;
  /** Absent if the adapter has no known price. */
  cost_usd?: number;
}

/** A message in the AI SDK's shape, with what Perdure knows of it. */
export type TranscriptMessage = ModelMessage &
  Authorship & {
    id: string;
    /** The reply was cut off, or its call failed or was cancelled. */
    unfinished?: true;
    /** What a tool returned, where `toModelOutput` gave the model something else. */
    raw_output?: Json;
  };

/** What a model has been sent in place of a conversation's older messages. */
export interface TranscriptSummary extends Authorship {
  text: string;
  /** How many of the first `messages` it stands for. */
  replaces: number;
}

/** An agent step's conversation, from its first message to where the step has brought it. */
export interface Transcript {
  /** The system prompt of the step's last call. */
  system?: string;
  messages: TranscriptMessage[];
  /** Oldest first. Present if the conversation has been compacted. */
  summaries?: TranscriptSummary[];
  /** The step called no model, because its output came from the run that this one retries, or from the cache. */
  source?: "retry" | "cache";
  /** A coding agent or a user's own host took the turns, so there is only each prompt and its final reply. */
  external?: true;
}

/** A reply of an earlier release has only `tokens`. */
function authorship(adapter: string, spend?: MessageSpend, tokens?: AssistantMessage["tokens"]): Authorship {
  return defined({
    adapter: adapter || undefined,
    usage: spend?.usage ?? (tokens && { input_tokens: tokens.input, output_tokens: tokens.output }),
    cost_usd: spend === undefined || spend.unpriced ? undefined : spend.nanoUsd / NANO_PER_USD,
  });
}

function factsOf(message: InputMessage | AssistantMessage): Partial<Omit<TranscriptMessage, keyof ModelMessage>> {
  if (message.role === "tool") return message.shown === undefined ? {} : { raw_output: plainJson(message.output) };
  if (message.role !== "assistant") return {};
  const { adapter, spend, tokens, unfinished } = message;
  return { ...authorship(adapter, spend, tokens), ...(unfinished && { unfinished: true }) };
}

/** Returns the public form of messages that have been read from storage. */
export function toTranscript(stored: Message[]): Transcript {
  const ids = messageIds(stored);
  const messages: TranscriptMessage[] = [];
  const summaries: TranscriptSummary[] = [];
  let system: string | undefined;
  for (const [index, message] of stored.entries()) {
    if (message.role === "system") system = message.text;
    else if (message.role === "summary") {
      const { text, adapter, spend } = message;
      summaries.push({ text, replaces: messages.length, ...authorship(adapter, spend) });
    } else
      messages.push({ id: ids[index] as string, ...(toModelMessage(message) as ModelMessage), ...factsOf(message) });
  }
  return defined({ system, messages, summaries: summaries.length > 0 ? summaries : undefined });
}
