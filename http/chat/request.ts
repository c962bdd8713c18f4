// `useChat` sends its whole conversation with each request. The thread is the only record of that, so all but the last
// message is passed over unread, and of the last only a person's own words and answers are taken.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { RunError } from "../../contracts/errors.js";
import { check } from "../read-request.js";
import { type Answer, readApprovalId } from "./approvals.js";
import type { ChatInput } from "./chat.js";

export interface UserMessage extends Pick<ChatInput, "text" | "files"> {
  id: string;
}

/** Asks for a reply. An edit, or a regeneration, first removes the message that it names and all after it. */
export type Prompting =
  { kind: "send" | "edit"; message: UserMessage } | { kind: "regenerate"; messageId?: string; message?: UserMessage };

export type ChatRequest = { chatId: string } & (Prompting | { kind: "answer"; answers: Answer[] });

const messageId = z.string().min(1).max(200);

const bodySchema = z.object({
  id: z.string(),
  trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
  messageId: messageId.nullish(),
  messages: z.array(z.unknown()),
});

const messageSchema = z.object({
  id: messageId.default(randomUUID),
  role: z.enum(["user", "assistant"]),
  parts: z.array(z.looseObject({ type: z.string(), state: z.unknown().optional() })),
});

const textSchema = z.object({ text: z.string() });

const fileSchema = z.object({
  mediaType: z.string(),
  url: z.string().regex(/^data:[^,]*;base64,/, "a file must be a data: URL in base64, since no link is fetched"),
});

const answerSchema = z.object({
  approval: z.object({ id: z.string(), approved: z.boolean(), reason: z.string().nullish() }),
});

type Message = z.output<typeof messageSchema>;

function userMessage(place: string, { id, parts }: Message): UserMessage {
  const texts: string[] = [];
  const files: NonNullable<ChatInput["files"]> = [];
  for (const [index, part] of parts.entries()) {
    if (part.type === "text") texts.push(check(`${place}.parts[${index}]`, textSchema, part).text);
    else if (part.type === "file") {
      const { mediaType, url } = check(`${place}.parts[${index}]`, fileSchema, part);
      files.push({ mediaType, data: url.slice(url.indexOf(",") + 1) });
    }
  }
  const text = texts.join("\n\n");
  if (files.length > 0) return { id, text, files };
  if (text.trim() === "") throw new RunError("input_invalid", `${place} has no text and no file`);
  return { id, text };
}

function answersIn(place: string, { parts }: Message): Answer[] {
  const answers = parts.flatMap((part, index) => {
    if (part.state !== "approval-responded") return [];
    const { id, approved, reason } = check(`${place}.parts[${index}]`, answerSchema, part).approval;
    return { ...readApprovalId(`${place}.parts[${index}].approval.id`, id), approved, note: reason ?? undefined };
  });
  if (answers.length > 0) return answers;
  throw new RunError(
    "input_invalid",
    `${place} is neither a user's message, nor a reply with an answer to an approval`,
  );
}

/** Reads the body that the AI SDK's default transport sends, or throws `input_invalid`. */
export function readChatRequest(body: unknown): ChatRequest {
  const { id: chatId, trigger, messageId, messages } = check("body", bodySchema, body);
  const place = `body.messages[${Math.max(messages.length - 1, 0)}]`;
  if (trigger === "regenerate-message") {
    const last = messages.length === 0 ? undefined : check(place, messageSchema, messages.at(-1));
    const message = last?.role === "user" ? userMessage(place, last) : undefined;
    return { chatId, kind: "regenerate", messageId: messageId ?? undefined, message };
  }
  const last = check(place, messageSchema, messages.at(-1));
  if (last.role === "assistant") return { chatId, kind: "answer", answers: answersIn(place, last) };
  return { chatId, kind: messageId === last.id ? "edit" : "send", message: userMessage(place, last) };
}
