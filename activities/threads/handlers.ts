import {
  awaitsReply,
  type Conversation,
  importMessages,
  readHead,
  truncateConversation,
  writeHead,
} from "../../contracts/agents/thread.js";
import { isOfReprompt } from "../../contracts/agents/transcript.js";
import { RunError } from "../../contracts/errors.js";
import { describeValue } from "../../contracts/text.js";
import { messageIds } from "../../storage/message-ids.js";
import type { Storage } from "../../storage/storage.js";
import { getHead, putHead, threadFolder } from "../../storage/thread-heads.js";
import { appendToTranscript, cutTranscript, readTranscript } from "../../storage/transcripts.js";
import { type Handler, handle } from "../handler.js";
import { messagesFrom } from "./import-messages.js";

async function truncated(storage: Storage, { state, unsent = [] }: Conversation, from: string): Promise<Conversation> {
  const whole = unsent.length === 0 ? state : await appendToTranscript(storage, state, unsent);
  const messages = await readTranscript(storage, whole);
  let index = messageIds(messages).indexOf(from);
  if (index < 0) {
    const message = `the thread has no message with the id ${describeValue(from)}. \`threads.get\` gives the ids that it has.`;
    throw new RunError("unknown_message", message);
  }
  if (messages[index]?.role === "tool") {
    const message = `${describeValue(from)} is a tool's result, which cannot be parted from its call. Give the id of the reply that made the call.`;
    throw new RunError("input_invalid", message);
  }
  const isReply = messages[index]?.role === "assistant";
  // No reader can name the replies that were not accepted, so they go with the one that was.
  for (let before = index - 1; isReply && before >= 0; before--) {
    if (isOfReprompt(messages, before)) index = before;
    else if (messages[before]?.role !== "summary" && messages[before]?.role !== "system") break;
  }
  const isFirst = messages.slice(0, index).every(({ role }) => role === "system");
  return { state: isFirst ? null : await cutTranscript(storage, whole, index) };
}

export const threadHandlers: readonly Handler[] = [
  handle(readHead, ({ name }, { storage }) => getHead(storage, threadFolder(name))),
  handle(writeHead, ({ name, version, head }, { storage }) => putHead(storage, threadFolder(name), version, head)),
  handle(truncateConversation, ({ conversation, from }, { storage }) => truncated(storage, conversation, from)),
  handle(awaitsReply, async ({ state }, { storage }) => {
    const last = (await readTranscript(storage, state)).findLast(({ role }) => role !== "system" && role !== "summary");
    return last !== undefined && last.role !== "assistant";
  }),
  handle(importMessages, async (wire, { storage }) => {
    const messages = await messagesFrom(storage, wire);
    return { state: messages.length === 0 ? null : await appendToTranscript(storage, null, messages) };
  }),
];
