// An ordinary `useChat` page. The address names the chat, as in `/?chat=7`, so a refresh comes back to it.
import { Chat, useChat } from "@ai-sdk/react";
import { getToolName, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import type { ApprovalDescriptor, ChatMessage } from "perdure/http";
import { createRoot } from "react-dom/client";

const id = new URLSearchParams(location.search).get("chat") ?? "1";
const api = `/api/chat/${encodeURIComponent(id)}`;

const history = await fetch(`${api}/messages`);
if (!history.ok) throw new Error(await history.text());

const chat = new Chat<ChatMessage>({
  id,
  messages: await history.json(),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
});

/** The hook's own `stop` would only stop listening. */
async function stop(listening: boolean) {
  await fetch(`${api}/stop`, { method: "POST" });
  // No stream is open while a reply waits for this person's approval.
  if (!listening) location.reload();
}

type MessagePart = ChatMessage["parts"][number];

const awaitsApproval = (part: MessagePart) => isToolUIPart(part) && part.state === "approval-requested";

const outcomes: Record<string, string> = {
  "output-available": "Done",
  "output-denied": "Not approved",
  "output-error": "Failed",
};

function Part({ part }: { part: MessagePart }) {
  // A void text is the start of a reply that was lost with its worker, and has been written again.
  if (part.type === "text") return part.providerMetadata?.perdure?.void ? null : <p>{part.text}</p>;
  if (part.type === "reasoning") {
    return (
      <details>
        <summary>Reasoning</summary>
        {part.text}
      </details>
    );
  }
  if (!isToolUIPart(part)) return null;
  return (
    <aside>
      <code>
        {getToolName(part)} {JSON.stringify(part.input)}
      </code>{" "}
      {part.state === "approval-requested" ? <Approval {...part.approval} /> : (outcomes[part.state] ?? "Working…")}
    </aside>
  );
}

function Approval({ id, descriptor }: { id: string; descriptor?: unknown }) {
  if (!(descriptor as ApprovalDescriptor).mayDecide) return "Waiting for our team";
  return [true, false].map((approved) => (
    <button key={String(approved)} type="button" onClick={() => chat.addToolApprovalResponse({ id, approved })}>
      {approved ? "Approve" : "Reject"}
    </button>
  ));
}

function Page() {
  const { messages, status, error, sendMessage, regenerate } = useChat({ chat, resume: true });
  const listening = status === "submitted" || status === "streaming";
  const last = messages.at(-1);
  const underWay = listening || (status === "ready" && last?.parts.some(awaitsApproval));
  return (
    <>
      <h1>Support</h1>
      {messages.map(({ id, role, parts, metadata }) => (
        <article key={id} className={role}>
          {parts.map((part, index) => (
            <Part key={index} part={part} />
          ))}
          {metadata?.status === "cancelled" && <small>Stopped</small>}
          {metadata?.status === "failed" && <small>This reply failed</small>}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={(form) => void sendMessage({ text: String(form.get("text")) })}>
        <input name="text" aria-label="Message" autoComplete="off" required />
        <button type="submit" disabled={underWay}>
          Send
        </button>
        <button type="button" disabled={!underWay} onClick={() => stop(listening)}>
          Stop
        </button>
        <button type="button" disabled={underWay || last === undefined} onClick={() => regenerate()}>
          Regenerate
        </button>
      </form>
    </>
  );
}

createRoot(document.querySelector("main") as HTMLElement).render(<Page />);
