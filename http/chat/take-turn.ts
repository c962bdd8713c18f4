import { cancel } from "../../client/cancel.js";
import { result } from "../../client/result.js";
import { threadsOver } from "../../client/threads.js";
import { RunError } from "../../contracts/errors.js";
import { digest } from "../../contracts/text.js";
import { getHead, threadFolder } from "../../storage/thread-heads.js";
import type { Chat } from "./chat.js";
import { type Exchange, promptOf, readExchanges, sentMessage } from "./exchanges.js";
import type { Prompting, UserMessage } from "./request.js";

/** How long a request waits for the reply that is under way to end. */
const WAIT_MS = 30_000;

const busy = (why: string): RunError =>
  new RunError(
    "chat_busy",
    `the chat's last reply ${why}. Send the message again once it has ended, or stop it first.`,
  );

/** Returns whether the run has ended before the deadline. */
function ends({ handler: { context } }: Chat, runId: string, deadline: AbortSignal): Promise<boolean> {
  return context
    .call(() => result(context, runId, { signal: deadline }))
    .then(
      () => true,
      (error) => (deadline.aborted ? false : Promise.reject(error)),
    );
}

async function waitForReply(chat: Chat, runId: string, deadline: AbortSignal): Promise<void> {
  const { status } = await chat.handler.events.status(runId);
  if (status === "approval_required") throw busy("waits for an approval");
  if (!(await ends(chat, runId, deadline))) throw busy("is still under way");
}

/** Returns the index of the first exchange that the request replaces, which for a new message is past the last. */
function placeOf(exchanges: Exchange[], request: Prompting): number {
  if (request.kind === "send") return exchanges.length;
  const named = request.kind === "regenerate" ? request.messageId : request.message.id;
  for (const id of [named, request.message?.id]) {
    const index = exchanges.findLastIndex(({ messageId, replyId }) => id === messageId || id === replyId);
    if (index >= 0) return index;
  }
  if (named !== undefined)
    throw new RunError("unknown_message", `the chat has no message ${JSON.stringify(named)}. Load its messages again.`);
  // A page also regenerates to send a message again that has been refused.
  return request.message === undefined ? Math.max(exchanges.length - 1, 0) : exchanges.length;
}

async function messageFor(chat: Chat, request: Prompting, replaced?: Exchange): Promise<UserMessage> {
  if (request.kind !== "regenerate") return request.message;
  const sent = replaced?.turn && (await sentMessage(chat, replaced.turn));
  const message = sent ?? (replaced && promptOf(replaced)) ?? request.message;
  if (message === undefined) throw new RunError("unknown_message", "the chat has no message to answer again");
  return message;
}

/** Returns false if the message has gone already, which means that another request has changed the chat. */
async function truncate(chat: Chat, from: string, deadline: AbortSignal): Promise<boolean> {
  try {
    await threadsOver(chat.handler.context).truncate(chat.thread, { from, signal: deadline });
    return true;
  } catch (error) {
    if (RunError.is(error) && error.code === "unknown_message") return false;
    throw deadline.aborted ? busy("is still under way") : error;
  }
}

/** Starts the run that answers a request, and returns its id. A message that is sent twice is answered by one run. */
export async function takeTurn(chat: Chat, request: Prompting): Promise<string> {
  const deadline = AbortSignal.timeout(WAIT_MS);
  while (!deadline.aborted) {
    const { turns, openRun, next } = await chat.read();
    const last = turns.at(-1);
    const isRepeat =
      request.kind === "send" && last?.messageId === request.message.id && last.digest === digest(request.message.text);
    if (isRepeat && (openRun !== undefined || last.status !== undefined)) return chat.runId(last);
    if (openRun !== undefined) {
      await waitForReply(chat, openRun, deadline);
      continue;
    }

    const kept = await readExchanges(chat, turns);
    const replaced = kept.splice(placeOf(kept, request));
    const message = await messageFor(chat, request, replaced[0]);
    const from = replaced.flatMap(({ messages }) => messages)[0]?.id;
    if (from !== undefined && !(await truncate(chat, from, deadline))) continue;

    const after = kept.flatMap(({ messages }) => messages).at(-1)?.id;
    const { epoch } = await getHead(chat.storage, threadFolder(chat.thread));
    const turn = { number: next, messageId: message.id, digest: digest(message.text), after, epoch };
    const earlier = kept.flatMap(({ turn, messages, unanswered }) =>
      turn && (messages.length > 0 || unanswered) ? turn : [],
    );
    if (await chat.start(earlier, turn, message)) return chat.runId(turn);
  }
  throw busy("is still under way");
}

/** Cancels the reply that is under way, and waits a while for it to end, so that the chat's messages then have it. */
export async function stopReply(chat: Chat): Promise<{ requested: boolean }> {
  const { context } = chat.handler;
  const { openRun } = await chat.read();
  if (openRun === undefined) return { requested: false };
  const reason = `stopped by ${JSON.stringify(chat.identity.who)}`;
  const cancellation = await context.call(() => cancel(context, openRun, { reason }));
  await ends(chat, openRun, AbortSignal.timeout(WAIT_MS / 3));
  return cancellation;
}
