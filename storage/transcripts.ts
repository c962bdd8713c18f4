// A transcript is a list of messages in pages (see `pages.ts`), with a page for each model call. Nothing in it is ever
// rewritten: a continuation follows the reply that it continues, and a summary is added at the end and says how much of
// the list it covers. Reading joins the one, and moves the other to its place.
//
// Two other forms are read, and become a first page when they are continued: the list itself, as a user's cache holds
// it, and the list of `{ v: 1, messages }` that earlier releases wrote anew for each call.

import type { InputMessage } from "../contracts/agents/model-call.js";
import { joined, type Message, type MessageSpend, type SummaryMessage } from "../contracts/agents/transcript.js";
import type { Json } from "../contracts/json.js";
import { addSpend } from "../contracts/spend.js";
import { isStoredRef, type StoredRef } from "../contracts/values.js";
import { getPage, putPage } from "./page-cache.js";
import { isPage, nextPage, readPages, type StoredPage } from "./pages.js";
import type { Storage } from "./storage.js";
import { getValue, resolveValue } from "./values.js";

/** A transcript, or the end of one, as it is stored. A transcript in another form has no `pages`. */
interface Stored {
  pages: StoredPage[];
  /** The position of the first of the messages. */
  offset: number;
  messages: Message[];
}

/** A message with its position in the stored list. A reply that was continued has that of its first part. */
export interface Entry {
  position: number;
  message: Message;
}

function storedIn(pages: StoredPage[]): Stored {
  return {
    pages,
    offset: pages[0]?.offset ?? 0,
    messages: pages.flatMap(({ items }) => items) as unknown as Message[],
  };
}

const endOf = ({ offset, messages }: Stored): number => offset + messages.length;

const isSystem = ({ message }: Entry): boolean => message.role === "system";

/** Only a window is cached, since a whole transcript is read once, and handed to code that may change it. */
async function load(storage: Storage, transcript: Json | undefined, extent: "whole" | "window"): Promise<Stored> {
  const get = (hash: string) => (extent === "window" ? getPage : getValue)(storage, hash);
  const follow = async (wire: Json): Promise<Json> => (isStoredRef(wire) ? get(wire.sha256) : wire);
  const head = await follow(transcript ?? []);
  if (isPage(head)) {
    const last = { ...head, hash: (transcript as StoredRef).sha256 };
    return storedIn(await readPages(last, extent === "window" ? head.start : 0, get));
  }
  const items = (await Promise.all((head as Json[]).map(follow))) as unknown as (Message | { messages: Message[] })[];
  return { pages: [], offset: 0, messages: items.flatMap((item) => ("role" in item ? item : item.messages)) };
}

async function append(storage: Storage, stored: Stored, messages: Message[]): Promise<Json> {
  const put = async (before: StoredPage[], added: Message[]): Promise<[StoredRef, StoredPage]> => {
    const page = nextPage(before.at(-1), added as unknown as Json[]);
    const summary = added.findLast((message) => message.role === "summary");
    if (summary !== undefined) page.start = before.findLast(({ offset }) => offset <= summary.covers)?.index ?? 0;
    const ref = await putPage(storage, page);
    return [ref, { ...page, hash: ref.sha256 }];
  };
  // In a page of their own, the messages of another form are shared by all that continue them.
  const isOtherForm = stored.pages.length === 0 && stored.messages.length > 0;
  const pages = isOtherForm ? [(await put([], stored.messages))[1]] : stored.pages;
  return (await put(pages, messages))[0];
}

function spendOfBoth(first: MessageSpend | undefined, second: MessageSpend | undefined): MessageSpend | undefined {
  if (first === undefined || second === undefined) return first ?? second;
  return { ...addSpend(first, second), ...((first.unpriced || second.unpriced) && { unpriced: true }) };
}

/** Returns the messages as they are read: each reply whole, and each summary after the last message that it covers. */
function entriesOf(messages: Message[], offset: number): Entry[] {
  const summaries: Entry[] = [];
  const others: Entry[] = [];
  let covered = 0;
  for (const [index, message] of messages.entries()) {
    const position = offset + index;
    const last = others.findLast((entry) => !isSystem(entry));
    const before = last !== undefined && last.position >= covered ? last.message : undefined;
    if (message.role === "summary") {
      summaries.push({ position, message });
      covered = message.covers;
    } else if (
      last &&
      before?.role === "assistant" &&
      before.unfinished !== undefined &&
      message.role === "assistant"
    ) {
      const spend = spendOfBoth(before.spend, message.spend);
      last.message = { ...(message.continues ? joined(before, message) : message), ...(spend && { spend }) };
    } else others.push({ position, message });
  }
  const place = ({ position, message }: Entry): number => (message.role === "summary" ? message.covers : position);
  return [...summaries, ...others].sort((a, b) => place(a) - place(b));
}

const resolved = async (storage: Storage, message: Message): Promise<Message> =>
  (await resolveValue(storage, message as unknown as Json)) as unknown as Message;

/** Returns all of a transcript and then `unsent`, with continuations joined, and files and tools' outputs loaded. */
export async function readTranscript(
  storage: Storage,
  transcript: Json | undefined,
  unsent: InputMessage[] = [],
): Promise<Message[]> {
  const { messages } = await load(storage, transcript, "whole");
  return Promise.all(entriesOf([...messages, ...unsent], 0).map(({ message }) => resolved(storage, message)));
}

/** Returns a transcript with more messages at its end. */
export async function appendToTranscript(
  storage: Storage,
  transcript: Json | undefined,
  messages: Message[],
): Promise<Json> {
  return append(storage, await load(storage, transcript, "window"), messages);
}

/**
 * Returns a transcript of the first `length` messages that {@link readTranscript} gives, or `null` if that is none. It
 * does not refer to the rest, and has no summary that was made from any of it.
 */
export async function cutTranscript(
  storage: Storage,
  transcript: Json | undefined,
  length: number,
): Promise<Json | null> {
  const { pages, messages } = await load(storage, transcript, "whole");
  const entries = entriesOf(messages, 0);
  const end = entries.slice(length).reduce((first, { position }) => Math.min(first, position), messages.length);
  if (end === 0) return null;
  const summaries = entries
    .slice(0, length)
    .filter(({ position, message }) => position >= end && message.role === "summary" && message.ahead === undefined)
    .map(({ message }) => message);
  const intact = storedIn(pages.filter(({ offset, items }) => offset + items.length <= end));
  return append(storage, intact, [...messages.slice(intact.messages.length, end), ...summaries]);
}

/** Returns a transcript with the latest summary of its own messages that `longer`, which goes on from it, has gained. */
export async function withSummaryFrom(
  storage: Storage,
  transcript: Json | undefined,
  longer: Json,
): Promise<Json | undefined> {
  const stored = await load(storage, transcript, "window");
  const end = endOf(stored);
  const { offset, messages } = await load(storage, longer, "window");
  // A window that begins later than that has a summary of later messages too, and may have left an earlier one behind.
  const added =
    offset <= end ? messages.slice(end - offset) : (await load(storage, longer, "whole")).messages.slice(end);
  const summary = added.findLast((each) => each.role === "summary" && each.covers <= end && each.ahead === undefined);
  return summary === undefined ? transcript : append(storage, stored, [summary]);
}

/** Every step of a conversation begins by giving its system prompt, which is stored only when it has changed. */
function withoutRepeatedSystem(earlier: Entry[], said: InputMessage[]): InputMessage[] {
  let latest = earlier.map(({ message }) => message).findLast((message) => message.role === "system")?.text;
  return said.filter((message) => {
    if (message.role !== "system") return true;
    const isNew = message.text !== latest;
    latest = message.text;
    return isNew;
  });
}

/** Returns the latest summary, what it carries, and the messages that it does not cover. */
function windowOf(entries: Entry[]): Entry[] {
  const first = entries.findLastIndex(({ message }) => message.role === "summary");
  const summary = entries[first];
  if (summary?.message.role !== "summary") return entries;
  const { covers, carried } = summary.message;
  return [summary, ...carried.map((message) => ({ position: covers - 1, message })), ...entries.slice(first + 1)];
}

/** The part of a transcript that a model is sent, with what is being said. To open it costs no more than that part. */
export class Transcript {
  private constructor(
    private readonly storage: Storage,
    private readonly transcript: Json | undefined,
    private readonly stored: Stored,
    /** What has been stored of the window, with its references. */
    private readonly window: Entry[],
    private readonly said: InputMessage[],
    /** The latest system prompt, and then all else, with stored files and tools' outputs loaded. */
    readonly entries: Entry[],
  ) {}

  static async open(storage: Storage, transcript: Json | undefined, given: InputMessage[]): Promise<Transcript> {
    const stored = await load(storage, transcript, "window");
    const earlier = windowOf(entriesOf(stored.messages, stored.offset));
    const said = withoutRepeatedSystem(earlier, given);
    const all = [...earlier, ...said.map((message, index) => ({ position: endOf(stored) + index, message }))];
    const sent = [...all.filter(isSystem).slice(-1), ...all.filter((entry) => !isSystem(entry))];
    const entries = sent.map(async ({ position, message }) => ({
      position,
      message: await resolved(storage, message),
    }));
    return new Transcript(storage, transcript, stored, earlier, said, await Promise.all(entries));
  }

  /** The position up to which the latest summary covers the transcript. */
  get covered(): number {
    const first = this.window[0]?.message;
    return first?.role === "summary" ? first.covers : 0;
  }

  /** The position of the first message that is being said, and is not stored yet. */
  get length(): number {
    return endOf(this.stored);
  }

  /** Returns the message at a position, even if a summary covers it. */
  async messageAt(position: number): Promise<Message | undefined> {
    if (position >= this.covered) return this.entries.find((entry) => entry.position === position)?.message;
    const message = (await load(this.storage, this.transcript, "whole")).messages[position];
    return message && resolved(this.storage, message);
  }

  /** Stores a summary, and returns a reference to the whole transcript. What is being said is not stored. */
  saveSummary(summary: Omit<SummaryMessage, "carried">, carriesPrompt: boolean): Promise<Json> {
    const covered = this.window.filter(({ position }) => position < summary.covers).map(({ message }) => message);
    const roles = carriesPrompt ? ["system", "user"] : ["system"];
    const carried = roles.flatMap((role) => covered.findLast((message) => message.role === role) ?? []);
    return append(this.storage, this.stored, [{ ...summary, carried: carried as InputMessage[] }]);
  }

  /** Stores what was said and the reply to it, and returns a reference to the whole transcript. */
  saveWith(reply: Message): Promise<Json> {
    return append(this.storage, this.stored, [...this.said, reply]);
  }
}
