// An upper bound on a request's input tokens, with no tokenizer. Every token is at least a byte, so bytes are a bound,
// though about four times too high. A provider reports the input of each call, however, and most calls only add to the
// one before. So each reply records that report with digests of what was sent, and only what is new counts by its bytes.

import { createHash } from "node:crypto";
import { inflateSync } from "node:zlib";
import { PDF } from "../files.js";
import type { SdkCallOptions } from "../models/model.js";
import type { AssistantMessage } from "../models/transcript.js";

/** The tokens that providers add: to any request, to one with tools or a schema, and to each part of a message. */
const FRAMING = { request: 64, tools: 1_024, part: 16 };

/** More than any of the providers states for an image, or for a page with its text. */
const PICTURE_TOKENS = 8_000;

/** These models count an image's tiles at 33 times the usual tokens. */
const COSTLY_PICTURES = { models: /4o-mini/, tokens: 50_000 };

/** Text averages far fewer bytes in a token. A count below this has left something out, such as what a server cached. */
const MOST_BYTES_IN_A_TOKEN = 10;

/** Likewise for an image or a page, which some gateways do not count. */
const LEAST_PICTURE_TOKENS = 64;

const pagesIn = (text: string): number => text.match(/\/Type\s*\/Page(?![A-Za-z])/g)?.length ?? 0;

/** Page objects may be packed into compressed object streams. */
function countPages(pdf: Buffer): number {
  const text = pdf.toString("latin1");
  let pages = pagesIn(text);
  for (const { 0: header, index } of text.matchAll(/\/ObjStm[\s\S]{0,500}?stream\r?\n/g)) {
    try {
      pages += pagesIn(
        inflateSync(pdf.subarray(index + header.length), { maxOutputLength: 1 << 26 }).toString("latin1"),
      );
    } catch {
      // The stream cannot be read, so it counts as the most pages that a PDF writer is likely to pack into one.
      pages += 100;
    }
  }
  return Math.max(pages, 1);
}

type Part = Exclude<SdkCallOptions["prompt"][number]["content"], string>[number];

interface Size {
  /** Of text. */
  bytes: number;
  /** In tokens. */
  framing: number;
  /** Images, and pages of PDFs. */
  pictures: number;
}

const sum = (sizes: Size[]): Size => ({
  bytes: sizes.reduce((total, { bytes }) => total + bytes, 0),
  framing: sizes.reduce((total, { framing }) => total + framing, 0),
  pictures: sizes.reduce((total, { pictures }) => total + pictures, 0),
});

const textSize = (text: string): Size => ({ bytes: Buffer.byteLength(text), framing: FRAMING.part, pictures: 0 });

function fileSize({ mediaType, data }: { mediaType: string; data: unknown }): Size {
  const pictures = mediaType === PDF ? countPages(Buffer.from(data as string, "base64")) : 1;
  return { bytes: 0, framing: FRAMING.part, pictures };
}

function sizeOf({ providerOptions: _, ...part }: Part): Size {
  if (part.type === "text" || part.type === "reasoning") return textSize(part.text);
  if (part.type === "file") return fileSize(part);
  if (part.type !== "tool-result" || part.output.type !== "content") return textSize(JSON.stringify(part));
  const { output, ...call } = part;
  const sizes = output.value.map((each) => ("data" in each ? fileSize(each) : textSize(JSON.stringify(each))));
  return sum([textSize(JSON.stringify(call)), ...sizes]);
}

const digestOf = (...content: unknown[]): string =>
  createHash("sha256").update(JSON.stringify(content)).digest("base64url").slice(0, 22);

/**
 * A reply's reasoning is sent back as a summary or a signature, and billed as input at its full length. That is at most
 * the reply's output.
 */
function hiddenTokens({ parts, tokens, limit, continues }: AssistantMessage): number {
  if (!parts.some(({ type, metadata }) => type === "reasoning" || metadata !== undefined)) return 0;
  return continues ? limit : (tokens?.output ?? limit);
}

export interface InputBound {
  most: number;
  /** A provider's count is not believed if it is lower than this. */
  least: number;
  /** What the reply must record, for the calls after it. */
  asked: AssistantMessage["asked"];
}

/** `replies` are those of the transcript that this model wrote, in order. */
export function boundInput(options: SdkCallOptions, modelId: string, replies: AssistantMessage[]): InputBound {
  const { prompt, tools, toolChoice, responseFormat } = options;
  const system = prompt.map(({ content }) => (typeof content === "string" ? content : "")).join("");
  const extras = JSON.stringify([tools, toolChoice, responseFormat]);
  const extrasSize = { bytes: Buffer.byteLength(extras), framing: FRAMING.tools, pictures: 0 };
  const head = { system: textSize(system), tools: tools || responseFormat ? extrasSize : sum([]) };

  // Each part's digest covers those before it. Cache markers, which move, are on the messages and so are left out.
  let digest = modelId;
  const parts = prompt.flatMap(({ role, content }) =>
    (typeof content === "string" ? [] : content).map((part) => {
      digest = digestOf(digest, role, part);
      return { role, digest, size: sizeOf(part) };
    }),
  );
  // A prefill is left out, since the reply will be joined to it.
  const messages = parts.findLast(({ role }) => role !== "assistant")?.digest ?? "";
  const asked = { system: digestOf(system), tools: digestOf(extras), messages };
  const whole = sum([head.system, head.tools, ...parts.map(({ size }) => size)]);
  const picture = COSTLY_PICTURES.models.test(modelId) ? COSTLY_PICTURES.tokens : PICTURE_TOKENS;
  const bound = (known: number, { bytes, framing, pictures }: Size, unreported: AssistantMessage[]): InputBound => ({
    most: unreported.reduce(
      (tokens, reply) => tokens + hiddenTokens(reply),
      known + bytes + framing + pictures * picture + FRAMING.request,
    ),
    least: whole.bytes / MOST_BYTES_IN_A_TOKEN + whole.pictures * LEAST_PICTURE_TOKENS,
    asked,
  });

  const lengths = new Map(parts.map(({ digest }, index) => [digest, index + 1]));
  const latest = replies.findLast(({ tokens, asked }) => tokens && asked && lengths.has(asked.messages));
  if (latest?.tokens === undefined || latest.asked === undefined) return bound(0, whole, replies);
  const added = sum([
    ...(latest.asked.system === asked.system ? [] : [head.system]),
    ...(latest.asked.tools === asked.tools ? [] : [head.tools]),
    ...parts.slice(lengths.get(latest.asked.messages)).map(({ size }) => size),
  ]);
  const believable = latest.tokens.input * MOST_BYTES_IN_A_TOKEN >= whole.bytes - added.bytes;
  return believable
    ? bound(latest.tokens.input, added, replies.slice(replies.indexOf(latest)))
    : bound(0, whole, replies);
}
