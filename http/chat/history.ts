// A page loads a chat's messages, and then reconnects to the reply that is under way. That reply may end between the two
// requests, and the page would then never get it. So the first leaves a note in storage, by which the second sends it.
import type { UIMessageChunk } from "ai";
import { sha256 } from "../../storage/content.js";
import { SCRATCH_AREA } from "../../storage/storage.js";
import type { Chat } from "./chat.js";
import { promptOf, readExchanges, sentMessage } from "./exchanges.js";
import { replyChunks } from "./follow-reply.js";
import { type ChatMessage, toReply, toUserMessage } from "./ui-messages.js";

const NOTE_MS = 120_000;
const PARKED_REPLY_MS = 5_000;

// The key ends in 36 hexadecimal digits, because `perdure gc` removes old scratch objects with such names.
const noteKey = ({ thread }: Chat): string => `${SCRATCH_AREA}/unread/${sha256(JSON.stringify(thread)).slice(0, 36)}`;

/** Returns a reply as far as the gate at which it waits, so that a page can ask for the approval without reconnecting. */
async function parkedReply(chat: Chat, runId: string): Promise<ChatMessage | undefined> {
  const endsAt = (await chat.handler.events.status(runId)).metadata.pending?.at(-1);
  if (endsAt === undefined) return undefined;
  const signal = AbortSignal.timeout(PARKED_REPLY_MS);
  const chunks: UIMessageChunk[] = [];
  try {
    for await (const chunk of replyChunks(chat, runId, { signal, endsAt })) chunks.push(chunk);
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
  // Loading the SDK takes a while, and nothing else in the handlers needs it.
  const { readUIMessageStream, simulateReadableStream } = await import("ai");
  const stream = simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null });
  let reply: ChatMessage | undefined;
  for await (const grown of readUIMessageStream<ChatMessage>({ stream })) reply = grown;
  return reply;
}

/** Returns a chat's messages. A reply that is under way is among them only while it waits at a gate. */
export async function readMessages(chat: Chat): Promise<ChatMessage[]> {
  const { turns, openRun } = await chat.read();
  if (openRun === undefined) await chat.storage.delete(noteKey(chat));
  else await chat.storage.put(noteKey(chat), Buffer.from(JSON.stringify({ v: 1, until: Date.now() + NOTE_MS })));

  const messages: (ChatMessage | undefined)[] = [];
  for (const exchange of await readExchanges(chat, turns)) {
    const { turn, replyId, unanswered } = exchange;
    const underWay = replyId === openRun;
    const prompt = promptOf(exchange) ?? (turn && (underWay || unanswered) ? await sentMessage(chat, turn) : undefined);
    if (prompt === undefined && exchange.messages.length === 0) continue;
    messages.push(prompt && toUserMessage(prompt));
    messages.push(underWay ? await parkedReply(chat, replyId) : toReply(exchange));
  }
  return messages.filter((message) => message !== undefined);
}

/** Returns the id of the run whose reply a page that has loaded the messages still lacks, if there is one. */
export async function unreadReply(chat: Chat): Promise<string | undefined> {
  const { turns, openRun } = await chat.read();
  const note = await chat.storage.get(noteKey(chat));
  if (note === undefined) return openRun;
  await chat.storage.delete(noteKey(chat));
  const last = turns.at(-1);
  return last && JSON.parse(Buffer.from(note).toString()).until > Date.now() ? chat.runId(last) : openRun;
}
