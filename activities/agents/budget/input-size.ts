import { inflateSync } from "node:zlib";
import { PDF } from "../files.js";
import type { PromptPart, SdkCallOptions } from "../models/model.js";

/** The tokens that providers add: to a request with tools or a schema, and to each part of a message. */
const FRAMING = { tools: 1_024, part: 16 };

/** More than any of the providers states for an image, or for a page with its text. */
const PICTURE_TOKENS = 8_000;

/** These models count an image's tiles at 33 times the usual tokens. */
const COSTLY_PICTURES = { models: /4o-mini/, tokens: 50_000 };

/** Text averages far fewer bytes in a token than this. */
const MOST_BYTES_IN_A_TOKEN = 10;

/** Any image but an icon has more tokens than this, and so has any page. */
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

/** What can be known of a piece of a request without a tokenizer. */
export interface Size {
  /** Of text. */
  bytes: number;
  /** In tokens. */
  framing: number;
  /** Images, and pages of PDFs. */
  pictures: number;
}

export const sum = (sizes: Size[]): Size => ({
  bytes: sizes.reduce((total, { bytes }) => total + bytes, 0),
  framing: sizes.reduce((total, { framing }) => total + framing, 0),
  pictures: sizes.reduce((total, { pictures }) => total + pictures, 0),
});

export const textSize = (text: string): Size => ({
  bytes: Buffer.byteLength(text),
  framing: FRAMING.part,
  pictures: 0,
});

export function fileSize({ mediaType, data }: { mediaType: string; data: unknown }): Size {
  const pictures = mediaType === PDF ? countPages(Buffer.from(data as string, "base64")) : 1;
  return { bytes: 0, framing: FRAMING.part, pictures };
}

export function partSize({ providerOptions: _, ...part }: PromptPart): Size {
  if (part.type === "text" || part.type === "reasoning") return textSize(part.text);
  if (part.type === "file") return fileSize(part);
  if (part.type !== "tool-result" || part.output.type !== "content") return textSize(JSON.stringify(part));
  const { output, ...call } = part;
  const sizes = output.value.map((each) => ("data" in each ? fileSize(each) : textSize(JSON.stringify(each))));
  return sum([textSize(JSON.stringify(call)), ...sizes]);
}

export function toolsSize({ tools, responseFormat }: SdkCallOptions): Size {
  if (tools === undefined && responseFormat === undefined) return sum([]);
  return { bytes: Buffer.byteLength(JSON.stringify([tools, responseFormat])), framing: FRAMING.tools, pictures: 0 };
}

/** Every token is at least a byte. */
export function mostTokens({ bytes, framing, pictures }: Size, modelId: string): number {
  return bytes + framing + pictures * (COSTLY_PICTURES.models.test(modelId) ? COSTLY_PICTURES.tokens : PICTURE_TOKENS);
}

/** A provider's figure below this has left something out, such as what it had cached, or the files. */
export const leastTokens = ({ bytes, pictures }: Size): number =>
  bytes / MOST_BYTES_IN_A_TOKEN + pictures * LEAST_PICTURE_TOKENS;
