import { UsageError } from "../exit.js";

/** By its byte-order mark or, without one, by the zero byte that goes with an ASCII character in UTF-16. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
}

/** Reads UTF-8 or UTF-16. Any other encoding is refused, since a guess would change the text without a word. */
export function decodeText(bytes: Uint8Array, place: string): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [readable = ""] = new TextDecoder(encoding).decode(bytes).split("\ufffd");
    const line = readable.split("\n").length;
    throw new UsageError(`${place}, line ${line}: the text is neither UTF-8 nor UTF-16. Save it as UTF-8.`);
  }
}
