import { inflateSync } from "node:zlib";
import { PDF } from "../files.js";
import type { CallOptions } from "./model.js";

/** What providers add of their own: to a request, to one with tools or a schema, and to each part of a message. */
const FRAMING = { request: 64, tools: 1_024, part: 16 };

/** More than any of the providers states for an image, or for a page with its text. */
const PICTURE_TOKENS = 8_000;

/** These count an image's tiles at 33 times the usual tokens. */
const DEAR_PICTURES = { models: /4o-mini/, tokens: 50_000 };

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
      // It cannot be read, so it is taken to hold as many pages as its writer is likely to have packed.
      pages += 100;
    }
  }
  return Math.max(pages, 1);
}

/** A bound on a request's input tokens, with no tokenizer: no token stands for less than a byte. */
export function worstInputTokens({ prompt, tools, responseFormat }: CallOptions, modelId: string): number {
  const picture = DEAR_PICTURES.models.test(modelId) ? DEAR_PICTURES.tokens : PICTURE_TOKENS;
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
