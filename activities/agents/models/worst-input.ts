import { inflateSync } from "node:zlib";
import { PDF } from "../files.js";
import type { SdkCallOptions } from "./model.js";

/** The tokens that providers add: to any request, to one with tools or a schema, and to each part of a message. */
const FRAMING = { request: 64, tools: 1_024, part: 16 };

/** More than any of the providers states for an image, or for a page with its text. */
const PICTURE_TOKENS = 8_000;

/** These models count an image's tiles at 33 times the usual tokens. */
const COSTLY_PICTURES = { models: /4o-mini/, tokens: 50_000 };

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

/** Returns an upper bound on a request's input tokens. It needs no tokenizer, since every token is at least a byte. */
export function worstInputTokens({ prompt, tools, responseFormat }: SdkCallOptions, modelId: string): number {
  const picture = COSTLY_PICTURES.models.test(modelId) ? COSTLY_PICTURES.tokens : PICTURE_TOKENS;
  const extras = [tools, responseFormat].filter((extra) => extra !== undefined);
  let tokens = FRAMING.request + (extras.length > 0 ? FRAMING.tools + Buffer.byteLength(JSON.stringify(extras)) : 0);
  for (const { content } of prompt) {
    for (const part of typeof content === "string" ? [{ type: "text", text: content } as const] : content) {
      tokens += FRAMING.part;
      if (part.type === "text") tokens += Buffer.byteLength(part.text);
      else if (part.type !== "file") tokens += Buffer.byteLength(JSON.stringify(part));
      else tokens += picture * (part.mediaType === PDF ? countPages(Buffer.from(part.data as string, "base64")) : 1);
    }
  }
  return tokens;
}
