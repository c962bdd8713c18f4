import { readFile, stat } from "node:fs/promises";
import { messageOf } from "../contracts/errors.js";
import { decodeText } from "./decode-text.js";
import type { ProblemReport } from "./problems.js";

const MAX_FILE_KIB = 512;

/** Returns a manifest's text, with LF line ends and no byte-order mark. */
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

  const { text, encoding, invalidAt } = decodeText(bytes);
  // A UTF-16 manifest is read in spite of a stray byte, such as a line end that a shell appended.
  if (invalidAt === undefined || encoding !== "utf-8") return text.replace(/\r\n?/g, "\n");
  return report.error([], "this character is not UTF-8. Save the file as UTF-8", invalidAt);
}
