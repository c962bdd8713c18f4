// A thread is a conversation under a name. Its messages are a transcript like any other, and its head says which transcript
// is the current one. A workflow writes the head only while it holds the thread's semaphore.
import type { Failure } from "../errors.js";
import type { Json } from "../json.js";
import { operation } from "../operations.js";
import { keyProblem } from "../text.js";
import type { InputMessage, RequestedCall } from "./model-call.js";

/** What has been said so far. It goes into bindings and the cache, so `state` is small, in wire form. */
export interface Conversation {
  state: Json;
  /** What a turn has left that is not in the transcript yet. The next call begins with it. */
  unsent?: InputMessage[];
}

/** A moment in a turn from which it can go on: just before a generation, or during a round of calls. */
export interface TurnPoint extends Conversation {
  /** The round's calls. `unsent` has a result or a placeholder for each. */
  calls?: RequestedCall[];
  /** What the reply that made those calls said, in case one of them ends the turn. */
  text?: string;
  /** How many calls the step had made before that round. */
  toolCalls: number;
}

/** What a thread remembers of a recent turn, so that a retry or a fork adds nothing twice. */
export interface TurnRecord {
  /** The same for a step in a run and in all the retries of that run. */
  key: string;
  /** A digest of the prompt. */
  prompt: string;
  before: Conversation;
  /** How far it came. Only the latest turn has this. */
  point?: TurnPoint;
  done?: true;
}

export interface Head {
  conversation: Conversation;
  /** The latest turn, after those that led up to it in its run. */
  turns: TurnRecord[];
}

export const EMPTY_HEAD: Head = { conversation: { state: null }, turns: [] };

export const isEmpty = ({ state, unsent = [] }: Conversation): boolean => state === null && unsent.length === 0;

/**
 * Orders the heads that are written. Each holder has a higher `epoch` than the one before, and counts its own writes in
 * `serial`. So what a former holder or a paused worker writes late is ignored, though storage has no compare-and-swap.
 */
export type HeadVersion = { epoch: number; serial: number };

export const nameProblem = (name: unknown): string | undefined => keyProblem("a thread's name", name);

/** Returns the name under which a run with this `threadScope` keeps a thread. */
export const scopedThread = (scope: string | undefined, name: string): string =>
  scope === undefined ? name : `${scope}/${name}`;

/** Returns a thread's head, and the epoch in which it was written, which is 0 if there is no such thread. */
export const readHead = operation<{ name: string }, { head: Head; epoch: number }>("perdure.thread.read");

/** Returns false if a later holder has written the head. */
export const writeHead = operation<{ name: string; version: HeadVersion; head: Head }, boolean>("perdure.thread.write");

/** Returns a conversation without the message that has the id `from`, and all that follows it. */
export const truncateConversation = operation<{ conversation: Conversation; from: string }, Conversation>(
  "perdure.thread.truncate",
);

/** Whether a conversation ends with a prompt or a tool's result. */
export const awaitsReply = operation<Conversation, boolean>("perdure.awaits");

/** Checks the AI SDK's messages, given in wire form, and stores them as a conversation. */
export const importMessages = operation<Json, Conversation>("perdure.messages");

/** The type of the workflow that truncates or deletes a thread. It takes a {@link ThreadEdit}. */
export const THREAD_EDIT = "perdure.thread";

/** Without `from`, the thread is deleted. */
export type ThreadEdit = { name: string; from?: string };

export type ThreadEditResult = { error?: Failure };
