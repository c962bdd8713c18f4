import type { UIMessage } from "ai";
import { plainJson, type ThreadMessage } from "../../client/model-messages.js";
import type { ToolMessage } from "../../contracts/agents/model-call.js";
import { argumentsOf, type CallPart, type ReplyPart } from "../../contracts/agents/transcript.js";
import { defined } from "../../contracts/json.js";
import type { Exchange } from "./exchanges.js";
import type { ReplyMetadata } from "./follow-reply.js";
import type { UserMessage } from "./request.js";

/** A message of a chat, for `useChat<ChatMessage>`. */
export type ChatMessage = UIMessage<ReplyMetadata>;

type Part = ChatMessage["parts"][number];

export function toUserMessage({ id, text, files = [] }: UserMessage): ChatMessage {
  const parts = files.map(
    ({ mediaType, data }): Part => ({ type: "file", mediaType, url: `data:${mediaType};base64,${data}` }),
  );
  return { id, role: "user", parts: text === "" ? parts : [...parts, { type: "text", text }] };
}

function toolPart(call: CallPart, result?: ToolMessage): Part {
  const part = { type: `tool-${call.name}`, toolCallId: call.id, input: argumentsOf(call) ?? call.arguments } as const;
  if (result === undefined) return { ...part, state: "input-available" };
  const output = plainJson(result.output);
  if (!result.failed) return { ...part, state: "output-available", output };
  const errorText = typeof output === "string" ? output : JSON.stringify(output);
  if (!errorText.startsWith("approval_rejected:")) return { ...part, state: "output-error", errorText };
  return { ...part, state: "output-denied", approval: { id: call.id, approved: false } };
}

/** Text that is no part of the answer, such as what is inside `<think>`, becomes reasoning. */
function textParts({ type, text, aside = 0 }: Exclude<ReplyPart, CallPart>): Part[] {
  const thought = type === "reasoning" ? text.length : aside;
  const parts = [
    { type: "reasoning", text: text.slice(0, thought), state: "done" },
    { type: "text", text: text.slice(thought), state: "done" },
  ] as const;
  return parts.filter((part) => part.text !== "");
}

/** A later prompt in an exchange is a step's own, and no message of the person's, so it has no part. */
function partsOf(messages: ThreadMessage["message"][]): Part[] {
  return messages.flatMap((message, index): Part[] => {
    if (message.role !== "assistant") return [];
    const resultOf = ({ id }: CallPart) =>
      messages.find((later, at): later is ToolMessage => at > index && later.role === "tool" && later.id === id);
    const parts = message.parts.flatMap((part) =>
      part.type === "call" ? toolPart(part, resultOf(part)) : textParts(part),
    );
    return [{ type: "step-start" }, ...parts];
  });
}

/** Returns the reply of an exchange that has ended. One that failed before it said anything has only its `metadata`. */
export function toReply({ replyId, turn, messages }: Exchange): ChatMessage | undefined {
  const stored = messages.map(({ message }) => message);
  const parts = partsOf(stored);
  if (parts.length === 0 && turn?.status === undefined) return undefined;
  const last = stored.at(-1);
  const unfinished = last?.role === "assistant" && last.unfinished !== undefined ? true : undefined;
  const metadata: ReplyMetadata = defined({ runId: turn && replyId, status: turn?.status, unfinished });
  return { id: replyId, role: "assistant", metadata, parts };
}
