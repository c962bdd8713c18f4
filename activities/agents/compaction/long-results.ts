// A result that would not fit is cut each time that it is sent, and stays whole in the transcript. Its id is its position
// there, by which the model asks a built-in tool for the rest. The handler answers that tool as soon as it is called.

import type { OfferedTool, RequestedCall, ToolMessage } from "../../../contracts/agents/model-call.js";
import { argumentsOf } from "../../../contracts/agents/transcript.js";
import { sliceText } from "../../../contracts/text.js";
import { encodeValue } from "../../../contracts/values.js";
import type { Storage } from "../../../storage/storage.js";
import type { Entry, Transcript } from "../../../storage/transcripts.js";
import { putValueIfLarge } from "../../../storage/values.js";
import { isText } from "../files.js";
import { resultText } from "../models/tool-result.js";
import { takeTokens, tokensIn } from "./size.js";

const READER = "read_tool_result";

/** The share of the room for messages that the results of one round may take together. */
const ROUND_SHARE = 0.5;

/** A result of up to this size is never cut, however many share its round. */
const LEAST_TOKENS = 150;

/** What a part leaves free for its notice. */
const NOTICE_TOKENS = 70;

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
function partOf(text: string, id: number, offset: number, tokens: number, reader: string): string {
  const start = sliceText(text, 0, offset).length;
  const part = takeTokens(text, start, tokens - NOTICE_TOKENS);
  const end = start + part.length;
  const shown = `characters ${start} to ${end} of ${text.length}`;
  if (end === text.length) return `${part}\n\n[These were ${shown}, which is the end of the result.]`;
  const next = JSON.stringify({ id, offset: end });
  return `${part}\n\n[This result is too long, and was cut: these were ${shown}. For more, call ${reader} with ${next}.]`;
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

/** Returns the entries with each result that does not fit replaced by its start. Any other entry is the same object. */
export function withResultsCut(entries: Entry[], room: number, reader: string): Entry[] {
  const rounds: { entry: Entry; message: ToolMessage; text: string }[][] = [[]];
  for (const entry of entries) {
    const { message } = entry;
    if (message.role === "tool") rounds.at(-1)?.push({ entry, message, text: resultText(message) });
    else rounds.push([]);
  }
  const cut = new Map<Entry, Entry>();
  for (const round of rounds) {
    const sizes = round.map(({ text }) => tokensIn(text));
    const share = fairShare(sizes, room);
    for (const { entry, message, text } of round.filter((_, index) => (sizes[index] as number) > share)) {
      const { position } = entry;
      const files = message.files?.filter(({ mediaType }) => !isText(mediaType));
      const shown = partOf(text, position, 0, share, reader);
      cut.set(entry, { position, message: { ...message, shown, files: files?.length ? files : undefined } });
    }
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
  if (message?.role !== "tool") return refuse('"id" must be the number in the notice of a result that was cut');
  const text = resultText(message);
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
