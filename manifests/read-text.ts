import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { messageOf } from "../contracts/errors.js";
import { encodingOf } from "../contracts/text-encoding.js";
import type { ProblemReport } from "./problems.js";

const MAX_FILE_KIB = 512;

/** A manifest's text, with LF line ends and no byte-order mark. */
export async function readText(file: string, report: ProblemReport): Promise<string | undefined> {
  let bytes: Buffer;
  try {
    const found = await stat(file);
    if (!found.isFile()) return report.error([], "this is not a file");
    if (found.size > MAX_FILE_KIB * 1024) return report.error([], `a manifest may be at most ${MAX_FILE_KIB} KiB`);
    bytes = await readFile(file);
  } catch (error) {
    return report.error([], `the file cannot be read: ${messageOf(error)}`);
  }

  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  if (encoding !== "utf-8" || isUtf8(bytes)) return text;
  // Which of the older encodings it is cannot be told, and a guess would change the author's text.
  const lines = text.slice(0, text.indexOf("\ufffd")).split("\n");
  const position = { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  return report.error([], "this character is not UTF-8. Save the file as UTF-8", position);
}
