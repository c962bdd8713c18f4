import type { ModelRequest } from "../../../contracts/agents/model-call.js";
import type { Message } from "../../../contracts/agents/transcript.js";
import { sliceText } from "../../../contracts/text.js";
import type { Entry } from "../../../storage/transcripts.js";
import { fileSize } from "../budget/input-size.js";
import { isText } from "../files.js";
import { resultText } from "../models/tool-result.js";

/** English has some four bytes in a token, and code and JSON some three. */
const BYTES_IN_A_TOKEN = 3.5;

/** What providers add to each message, such as its role and the id of its call. */
const FRAMING_TOKENS = 10;

/** What an image of a usual size takes, or a page of a PDF. */
const PICTURE_TOKENS = 1_500;

export const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_IN_A_TOKEN);

/** Returns as much of a text, from `start` on, as has about this many tokens. It never parts a surrogate pair. */
export function takeTokens(text: string, start: number, tokens: number): string {
  const bytes = Math.floor(tokens * BYTES_IN_A_TOKEN);
  const longest = sliceText(text, start, start + bytes);
  return longest.slice(0, new TextEncoder().encodeInto(longest, new Uint8Array(bytes)).read);
}

function textIn(message: Message): string {
  if (message.role === "tool") return resultText(message);
  if (message.role !== "assistant") return message.text;
  return message.parts.map((part) => (part.type === "call" ? part.name + part.arguments : part.text)).join("");
}

export function tokensOf(message: Message): number {
  const files = "files" in message ? (message.files ?? []) : [];
  const pictures = files.reduce((sum, file) => sum + (isText(file.mediaType) ? 0 : fileSize(file).pictures), 0);
  return FRAMING_TOKENS + tokensIn(textIn(message)) + pictures * PICTURE_TOKENS;
}

export const total = (sizes: number[]): number => sizes.reduce((sum, size) => sum + size, 0);

/** Returns the size of what no summary can shorten: the system prompt, the tools and the reply's schema. */
export function fixedTokens({ tools, replySchema }: ModelRequest, entries: Entry[]): number {
  const system = entries.filter(({ message }) => message.role === "system").map(({ message }) => tokensOf(message));
  return total(system) + tokensIn(JSON.stringify([tools, replySchema]));
}

/**
 * Returns the input that the provider reported for the adapter's last reply, with the `sizes` of that reply and of all
 * that follows it. A report from before the latest summary no longer holds.
 */
export function reportedTokens(entries: Entry[], sizes: number[], adapter: string): number {
  const summarizedAt = entries.find(({ message }) => message.role === "summary")?.position ?? -1;
  const reports = entries.map(({ position, message }) =>
    message.role === "assistant" && message.adapter === adapter && position > summarizedAt ? message.tokens : undefined,
  );
  const index = reports.findLastIndex((tokens) => tokens !== undefined);
  return index === -1 ? 0 : (reports[index]?.input ?? 0) + total(sizes.slice(index));
}
