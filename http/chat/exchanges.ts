import { shownMessages, type ThreadMessage } from "../../client/model-messages.js";
import { argumentsOf } from "../../client/retry/read-arguments.js";
import type { Json } from "../../contracts/json.js";
import { digest } from "../../contracts/text.js";
import type { ChatTurn } from "../../storage/chat-turns.js";
import { getHead, threadFolder } from "../../storage/thread-heads.js";
import { readTranscript } from "../../storage/transcripts.js";
import { readValue } from "../../storage/values.js";
import type { Chat, ChatInput } from "./chat.js";
import type { UserMessage } from "./request.js";

/** A person's message, and all that answers it. */
export interface Exchange {
  /** The ids by which a page knows the two. */
  messageId: string;
  replyId: string;
  /** Absent if the thread has it from elsewhere, such as a step's `messages`. */
  turn?: ChatTurn;
  /** Its part of the thread. That is empty if its run has not got as far as the thread. */
  messages: ThreadMessage[];
  /** Its run was stopped, or failed, and left nothing in the thread. So only that run has the message. */
  unanswered?: boolean;
}

const isPrompt = ({ message }: ThreadMessage): boolean => message.role === "user";

/** Divides messages that no turn accounts for, at each prompt. */
function divided(messages: ThreadMessage[]): Exchange[] {
  const exchanges: Exchange[] = [];
  for (const each of messages) {
    if (isPrompt(each) || exchanges.length === 0)
      exchanges.push({ messageId: each.id, replyId: `${each.id}-reply`, messages: [] });
    exchanges.at(-1)?.messages.push(each);
  }
  return exchanges;
}

/** A thread's first turn may have seeded it, with earlier messages that come before its own. */
function seededBy(turn: ChatTurn, messages: ThreadMessage[]): number {
  if (turn.after !== undefined) return 0;
  const own = messages.findLastIndex(({ message }) => message.role === "user" && digest(message.text) === turn.digest);
  return own >= 0 ? own : Math.max(messages.findLastIndex(isPrompt), 0);
}

/** Divides a chat's thread among its turns. A turn whose place has been truncated or deleted is left out. */
export async function readExchanges(chat: Chat, turns: ChatTurn[]): Promise<Exchange[]> {
  const { head, epoch } = await getHead(chat.storage, threadFolder(chat.thread));
  const rest = shownMessages(await readTranscript(chat.storage, head.conversation.state, head.conversation.unsent));
  // Only `truncate` and `delete` write a head with no turn. What they have removed must not come back from its run.
  const isEdited = head.turns.length === 0 && epoch !== turns.at(-1)?.epoch;
  const exchanges: Exchange[] = [];
  let restIsSeed = false;
  for (const turn of turns.toReversed()) {
    const start = turn.after === undefined ? 0 : rest.findLastIndex(({ id }) => id === turn.after) + 1;
    if (start === 0 && turn.after !== undefined) continue;
    const messages = restIsSeed ? [] : rest.splice(start + seededBy(turn, rest));
    const unanswered = messages.length === 0 && !isEdited && turn.status !== undefined && turn.status !== "succeeded";
    exchanges.push({ messageId: turn.messageId, replyId: chat.runId(turn), turn, messages, unanswered });
    restIsSeed ||= start === 0;
  }
  return [...divided(rest), ...exchanges.reverse()];
}

/** Returns an exchange's message as the thread has it. */
export function promptOf({ messageId: id, messages: [first] }: Exchange): UserMessage | undefined {
  if (first?.message.role !== "user") return undefined;
  const { text, files } = first.message;
  return { id, text, files: files?.map(({ mediaType, data }) => ({ mediaType, data: data as string })) };
}

/** Returns a turn's message as it was sent, for as long as Temporal retains its run. */
export async function sentMessage(chat: Chat, turn: ChatTurn): Promise<UserMessage | undefined> {
  const { context } = chat.handler;
  const run = await chat.describe(turn);
  if (run === undefined) return undefined;
  const [input] = await context.call(() => argumentsOf(context, run));
  const { text, files } = (await readValue(chat.storage, input as Json)) as ChatInput;
  return { id: turn.messageId, text, files };
}
