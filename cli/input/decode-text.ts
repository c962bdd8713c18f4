import { encodingOf } from "../../contracts/text-encoding.js";
import { UsageError } from "../exit.js";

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
