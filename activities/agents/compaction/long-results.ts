// A result that would not fit is cut each time that it is sent, and stays whole in the transcript. Its id is its position
// there, by which the model asks a built-in tool for the rest. The handler answers that tool as soon as it is called.
//
// So is a prompt that got no reply. Its size may be why its turn failed, and it would then fail every later turn too.

import type { InputMessage, OfferedTool, RequestedCall } from "../../../contracts/agents/model-call.js";
import { argumentsOf, type Message } from "../../../contracts/agents/transcript.js";
import { sliceText } from "../../../contracts/text.js";
import { encodeValue } from "../../../contracts/values.js";
import type { Storage } from "../../../storage/storage.js";
import type { Entry, Transcript } from "../../../storage/transcripts.js";
import { putValueIfLarge } from "../../../storage/values.js";
import { isText } from "../files.js";
import { resultText } from "../models/tool-result.js";
import { takeTokens, tokensIn, tokensOf } from "./size.js";

const READER = "read_tool_result";

/** The share of the room for messages that the results of one round may take together. */
const ROUND_SHARE = 0.5;

/** A result of up to this size is never cut, however many share its round. */
const LEAST_TOKENS = 150;

/** What a part leaves free for its notice. */
const NOTICE_TOKENS = 70;

const FILES_LEFT_OUT = "[This message had files, which are too large, and were left out.]";

/** Returns the built-in tool, under a name that none of the step's own has. */
export function readerBeside(tools: OfferedTool[]): OfferedTool {
  let name = READER;
  while (tools.some((tool) => tool.name === name)) name += "_";
  const properties = {
    id: { type: "integer", description: "The result's id, from its notice." },
    offset: { type: "integer", description: "The character to start at, from 0." },
  };
  const description = "Reads a part of a tool's result that was cut because it was too long.";
  return { name, description, schema: { type: "object", properties, required: ["id", "offset"] } };
}

/** Returns a part of a result that has at most this many tokens, with a notice of how to go on. */
function partOf(text: string, id: number, offset: number, tokens: number, reader: string, what = "result"): string {
  const start = sliceText(text, 0, offset).length;
  const part = takeTokens(text, start, tokens - NOTICE_TOKENS);
  const end = start + part.length;
  const shown = `characters ${start} to ${end} of ${text.length}`;
  if (end === text.length) return `${part}\n\n[These were ${shown}, which is the end of the result.]`;
  const next = JSON.stringify({ id, offset: end });
  return `${part}\n\n[This ${what} is too long, and was cut: these were ${shown}. For more, call ${reader} with ${next}.]`;
}

/** Returns the most tokens that a result of a round may keep. Those that need less leave the rest to the others. */
function fairShare(sizes: number[], room: number): number {
  let left = room * ROUND_SHARE;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.max(Math.floor(left / (sizes.length - index)), LEAST_TOKENS);
    if (size > share) return share;
    left -= size;
  }
  return Infinity;
}

/** Marks the prompts that failed turns have left before the latest one. */
export function withUnansweredMarked(said: InputMessage[]): InputMessage[] {
  const latest = said.findLastIndex(({ role }) => role === "user");
  return said.map((each, index) => (each.role === "user" && index < latest ? { ...each, unanswered: true } : each));
}

type Cuttable = Exclude<InputMessage, { role: "system" }>;

const isCuttable = (message?: Message): message is Cuttable =>
  message?.role === "tool" || (message?.role === "user" && message.unanswered === true);

const wholeText = (message: Cuttable): string => (message.role === "tool" ? resultText(message) : message.text);

/** A prompt's images and PDFs count towards its share, and do not stay if that is passed. */
function cutTo(share: number, position: number, message: Cuttable, text: string, reader: string): Cuttable {
  if (message.role === "user") {
    const part = tokensIn(text) > share ? partOf(text, position, 0, share, reader, "message") : text;
    return { role: "user", text: message.files?.length ? `${part}\n\n${FILES_LEFT_OUT}` : part };
  }
  const files = message.files?.filter(({ mediaType }) => !isText(mediaType));
  return { ...message, shown: partOf(text, position, 0, share, reader), files: files?.length ? files : undefined };
}

/**
 * Returns the entries with each result or unanswered prompt that does not fit replaced by its start. Any other entry is the
 * same object.
 */
export function withResultsCut(entries: Entry[], room: number, reader: string): Entry[] {
  const rounds: { entry: Entry; message: Cuttable; text: string }[][] = [[]];
  for (const entry of entries) {
    const { message } = entry;
    if (isCuttable(message)) rounds.at(-1)?.push({ entry, message, text: wholeText(message) });
    else rounds.push([]);
  }
  const cut = new Map<Entry, Entry>();
  for (const round of rounds) {
    const sizes = round.map(({ message, text }) => (message.role === "tool" ? tokensIn(text) : tokensOf(message)));
    const share = fairShare(sizes, room);
    for (const { entry, message, text } of round.filter((_, index) => (sizes[index] as number) > share))
      cut.set(entry, { position: entry.position, message: cutTo(share, entry.position, message, text, reader) });
  }
  return entries.map((entry) => cut.get(entry) ?? entry);
}

async function readPart(
  call: RequestedCall,
  transcript: Transcript,
  tokens: number,
): Promise<{ text: string; failed?: true }> {
  const refuse = (problem: string) => ({ text: `input_invalid: ${problem}`, failed: true }) as const;
  const { id, offset = 0 }: { id?: unknown; offset?: unknown } = argumentsOf({ type: "call", ...call }) ?? {};
  const message = typeof id === "number" ? await transcript.messageAt(id) : undefined;
  if (!isCuttable(message)) return refuse('"id" must be the number in the notice of a result that was cut');
  const text = wholeText(message);
  if (typeof offset !== "number" || !Number.isInteger(offset) || offset < 0 || offset > text.length)
    return refuse(`"offset" must be an integer from 0 to ${text.length}`);
  return { text: partOf(text, id as number, offset, tokens, call.name) };
}

/** Gives each call of the built-in tool its `answer`, which is small enough not to be cut in its turn. */
export function answerReads(
  calls: RequestedCall[],
  { storage, transcript, room, reader }: { storage: Storage; transcript: Transcript; room: number; reader: string },
): Promise<RequestedCall[]> {
  const tokens = Math.max(Math.floor((room * ROUND_SHARE) / calls.length), LEAST_TOKENS);
  return Promise.all(
    calls.map(async (call) => {
      const { id, name } = call;
      if (name !== reader) return call;
      const { text, ...failure } = await readPart(call, transcript, tokens);
      const { wire: output } = await putValueIfLarge(storage, encodeValue(text));
      return { ...call, answer: { role: "tool", id, name, output, ...failure } };
    }),
  );
}
