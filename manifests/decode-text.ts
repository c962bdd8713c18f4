import type { FilePosition } from "./problems.js";

/**
 * Decodes a manifest or an input file, and drops its byte-order mark. The first two bytes decide between UTF-8 and
 * UTF-16, as in YAML: they are a byte-order mark, or an ASCII character, which has a zero byte in UTF-16. No other
 * encoding is tried, since a wrong guess would silently change the text. `invalidAt` is where bytes do not decode.
 */
export function decodeText(bytes: Uint8Array): { text: string; encoding: string; invalidAt?: FilePosition } {
  const [first, second] = bytes;
  let encoding = "utf-8";
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) encoding = "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) encoding = "utf-16be";
  try {
    return { text: new TextDecoder(encoding, { fatal: true }).decode(bytes), encoding };
  } catch {
    const text = new TextDecoder(encoding).decode(bytes);
    return { text, encoding, invalidAt: positionAt(text, text.indexOf("\ufffd")) };
  }
}

export function positionAt(text: string, offset: number): FilePosition {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
}
