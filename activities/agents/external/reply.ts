import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Usage } from "../../../contracts/envelope.js";
import { defined, isRecord } from "../../../contracts/json.js";
import { taggedReasoningLength } from "../inline-reasoning.js";

const withoutNulls = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null && value !== undefined)) as T;

/** Builds the agent's reply, and its tool calls in progress, from the updates of a turn. */
export class ReplyBuffer {
  /** The last message. What an agent says between its tool calls is commentary. */
  private text = "";
  private messageId?: string;
  private interrupted = false;
  private readonly calls = new Map<string, ToolCallUpdate>();

  /** The last message, without any reasoning that the agent's model has left at its start. */
  get answer(): string {
    return this.text.slice(taggedReasoningLength(this.text));
  }

  take(update: SessionUpdate): void {
    if (update.sessionUpdate === "tool_call") this.interrupted = true;
    if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      if (update.status === "completed" || update.status === "failed") this.calls.delete(update.toolCallId);
      else this.calls.set(update.toolCallId, this.wholeCall(update));
    }
    if (update.sessionUpdate !== "agent_message_chunk" || update.content.type !== "text") return;
    const { text } = update.content;
    const messageId = update.messageId ?? this.messageId;
    const isNew = this.interrupted || (this.messageId !== undefined && messageId !== this.messageId);
    if (isNew && text.trim() === "") return;
    this.text = isNew ? text : this.text + text;
    this.messageId = messageId;
    this.interrupted = false;
  }

  /** Adds what earlier updates said of a tool call, since a permission request may give no more than its id. */
  wholeCall(update: ToolCallUpdate): ToolCallUpdate {
    return { ...this.calls.get(update.toolCallId), ...withoutNulls(update) };
  }
}

/** Token counts are a draft part of ACP, which the SDK does not check. */
export function usageOf(response: unknown): Usage | undefined {
  const usage = isRecord(response) ? response.usage : undefined;
  if (!isRecord(usage)) return undefined;
  const count = (key: string): number =>
    Number.isSafeInteger(usage[key]) && (usage[key] as number) > 0 ? (usage[key] as number) : 0;
  return defined({
    input_tokens: count("inputTokens"),
    output_tokens: count("outputTokens") + count("thoughtTokens"),
    cache_read_tokens: count("cachedReadTokens") || undefined,
    cache_write_tokens: count("cachedWriteTokens") || undefined,
  });
}
