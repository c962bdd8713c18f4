// A chat is a thread, and one run for each message. The runs are numbered, and a run's id is made of its chat and its
// number, so Temporal decides between two requests that would take the same turn. Storage keeps the list of turns, which
// outlives the runs' histories. Each run also has its own turn in its memo, so a reader makes up for a list that a
// crashed server did not write. No handler remembers anything, and any number of them may serve one chat.
import type { ClientContext } from "../../client/context.js";
import { type DescribedRun, describeRun, isOpen } from "../../client/describe-run.js";
import { start } from "../../client/start.js";
import { scopedThread } from "../../contracts/agents/thread.js";
import { RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import { byteLength } from "../../contracts/text.js";
import { internalWire } from "../../contracts/wire.js";
import { type ChatTurn, chatFolder, chatTurns } from "../../storage/chat-turns.js";
import { sha256 } from "../../storage/content.js";
import { brieflyRetryingStorage } from "../../storage/retrying-storage.js";
import type { Storage } from "../../storage/storage.js";
import type { Identity } from "../identity.js";
import { startOptionsFor, threadNameFor } from "../scope.js";
import type { SharedStreams } from "../shared-streams.js";

/** The input of a chat's workflow. */
export interface ChatInput {
  /** The name of the thread on which the workflow's agents answer. */
  chatId: string;
  text: string;
  /** The identity's. */
  who: string;
  /** The message's attachments, in base64, if it has any. */
  files?: { mediaType: string; data: string }[];
}

/** What a chat handler's requests share. */
export interface ChatContext {
  context: ClientContext;
  events: SharedStreams;
  workflow: string;
}

export interface ChatState {
  /** Oldest first, without those that were regenerated or edited. */
  turns: ChatTurn[];
  /** The last turn's run, if that is still open. */
  openRun?: string;
  /** The number of the next turn. */
  next: number;
}

/** A run's memo. Of the turns before its own, those up to the number `keeps` remain. */
type TurnMemo = ChatTurn & { keeps: number };

type Person = Pick<Identity, "who" | "tags" | "runOptions">;

const ID_BYTES = 500;

const statuses: Record<string, ChatTurn["status"]> = {
  COMPLETED: "succeeded",
  FAILED: "failed",
  CANCELLED: "cancelled",
  TERMINATED: "interrupted",
  TIMED_OUT: "interrupted",
};

const hashOf = (...parts: string[]): string => sha256(JSON.stringify(parts)).slice(0, 32);

/** It does not begin with the tenant's scope, so no run that a tenant starts by the API can name a person's thread. */
const scopeOf = (person: Person): string => `chat.${hashOf(threadNameFor({ ...person, can: [] }, ""), person.who)}`;

/** Returns the name by which `client.threads` finds one of a person's chats. */
export const chatThread = (person: Person, chatId: string): string => scopedThread(scopeOf(person), chatId);

const withTurn = (turns: ChatTurn[], { keeps, ...turn }: TurnMemo): ChatTurn[] => [
  ...turns.filter(({ number }) => number <= keeps),
  turn,
];

/** One person's chat, for the length of a request. */
export class Chat {
  readonly thread: string;
  readonly storage: Storage;

  constructor(
    readonly handler: ChatContext,
    readonly identity: Identity,
    readonly id: string,
  ) {
    if (id === "" || byteLength(id) > ID_BYTES)
      throw new RunError("input_invalid", `a chat's id must have 1 to ${ID_BYTES} bytes, not ${byteLength(id)}`);
    this.thread = chatThread(identity, id);
    this.storage = brieflyRetryingStorage(handler.context.storage);
  }

  /** Returns the id of a turn's run, which is also that of its reply. */
  runId({ number }: Pick<ChatTurn, "number">): string {
    return `chat-${hashOf(this.handler.context.taskQueue, this.thread)}-${number}`;
  }

  /** Returns `undefined` for a run that has not been started, or is no longer retained. */
  describe(turn: Pick<ChatTurn, "number">): Promise<DescribedRun | undefined> {
    const { context } = this.handler;
    return context
      .call(() => describeRun(context, this.runId(turn)))
      .catch((error) => (RunError.is(error) && error.code === "unknown_run" ? undefined : Promise.reject(error)));
  }

  async read(): Promise<ChatState> {
    let turns = (await chatTurns.get(this.storage, chatFolder(this.thread)))?.record.turns ?? [];
    const listed = turns.at(-1)?.number ?? 0;
    let openRun: string | undefined;
    for (let number = Math.max(listed, 1); ; number++) {
      const run = await this.describe({ number });
      if (run === undefined && number > listed) return { turns, openRun, next: number };
      const memo = run?.memo?.[internalWire.chatMemo] as TurnMemo | undefined;
      // A run without the memo has been given this id by someone else, and is passed over.
      if (run === undefined || memo === undefined) continue;
      turns = withTurn(turns, defined({ ...memo, status: statuses[run.status.name] }));
      openRun = isOpen(run) ? run.workflowId : undefined;
    }
  }

  /** Starts the run of a turn that follows the turns `kept`. Returns false if another request has taken its number. */
  async start(kept: ChatTurn[], turn: ChatTurn, message: Pick<ChatInput, "text" | "files">): Promise<boolean> {
    const { handler, identity } = this;
    const { context, workflow } = handler;
    const input: ChatInput = defined({ chatId: this.id, who: identity.who, text: message.text, files: message.files });
    const memo: TurnMemo = defined({ ...turn, keeps: kept.at(-1)?.number ?? 0 });
    const options = { ...startOptionsFor(identity), id: this.runId(turn), threadScope: scopeOf(identity) };
    try {
      const settings = { memo: { [internalWire.chatMemo]: memo } };
      await context.call(() => start(context, workflow, input, { ...options, ifExists: "fail" }, settings));
    } catch (error) {
      if (RunError.is(error) && error.code === "run_exists") return false;
      throw error;
    }
    const version = { epoch: turn.number, serial: 0 };
    await chatTurns.put(this.storage, chatFolder(this.thread), version, { turns: withTurn(kept, memo) });
    return true;
  }
}
