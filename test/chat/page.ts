import { randomUUID } from "node:crypto";
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import type { ChatMessage, Handler } from "perdure/http";

/** Each message as `role: parts`, with a tool's part as `name(state)`, reasoning in braces, and void text in tildes. */
export const shown = (messages: ChatMessage[]) =>
  messages.map(({ role, parts }) => {
    const texts = parts.flatMap((part: any) => {
      if (part.type === "text") return part.providerMetadata?.perdure?.void ? `~${part.text}~` : part.text;
      if (part.type === "reasoning") return `{${part.text}}`;
      return part.type === "step-start" ? [] : `${part.type.replace("tool-", "")}(${part.state ?? part.mediaType})`;
    });
    return `${role}: ${texts.join(" ")}`;
  });

/** The state that `useChat` keeps, with its default transport. Its requests go straight to the handler. */
export async function openPage(handler: Handler, who = "ada", id: string = randomUUID()) {
  const send = (path: string, init: RequestInit = {}) =>
    handler(new Request(`http://localhost${path}`, { ...init, headers: { ...init.headers, "x-who": who } }));
  const at = (route: string) => `/api/chat/${encodeURIComponent(id)}/${route}`;
  const history = async () => (await (await send(at("messages"))).json()) as ChatMessage[];
  const chat = new Chat<ChatMessage>({
    id,
    messages: await history(),
    transport: new DefaultChatTransport({ fetch: send as typeof fetch }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  return {
    id,
    chat,
    send,
    at,
    history,
    say: (text: string) => chat.sendMessage({ text }),
    post: (body: object) => send("/api/chat", { method: "POST", body: JSON.stringify({ id, ...body }) }),
    stop: async () => (await send(at("stop"), { method: "POST" })).json(),
    lines: () => shown(chat.messages),
    approvals: () => chat.messages.at(-1)!.parts.flatMap((part: any) => part.approval ?? []),
    error: () => JSON.parse(chat.error!.message).error,
  };
}

/** Holds a scripted reply after these words, until `release` is called. */
export function held(text: string, after: string) {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  return { reply: { text, hold: { after, until: () => released } }, release };
}
