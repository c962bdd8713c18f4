import { byteLength, sliceText } from "../../contracts/text.js";

/** Of a summary as JSON. Temporal allows 400 bytes, which must also hold the payload's metadata, and what encryption adds. */
const SUMMARY_BYTES = 200;

/** The marks to which the Web UI's renderer would give a meaning where they stand. */
const meaningful = [
  /[\\`*<$]/,
  /(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/u,
  /~(?=.*~)/,
  /&(?=#?\w+;)/,
  // Links, and addresses that it would turn into links.
  /(?<=\] *)\(|(?<=\w):(?=\S)|(?<=www)\./,
  // What begins a heading, a quotation, a list or a definition.
  /^[#>+:[{-]|(?<=^\d+)[.)]/,
  // What it would set as a dash, an ellipsis or a sign such as ©.
  /(?<=-)-|(?<=\. ?)\.|\((?=(?:c|r|tm)\))/,
];

const MEANINGFUL = new RegExp(meaningful.map(({ source }) => source).join("|"), "giu");

const oneLine = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ");

/**
 * Keeps users' text as text where the Web UI renders Markdown. The timeline and the `temporal` CLI show the same text as it
 * is, with any backslash, so only the marks that need one get one.
 */
export const escapeMarkdown = (text: string): string => oneLine(text).trim().replace(MEANINGFUL, "\\$&");

/** A code span, fenced by more backticks than the text holds in a row. */
export function codeSpan(text: string): string {
  const line = oneLine(text);
  const fence = "`".repeat(Math.max(0, ...(line.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return fence.length === 1 ? `\`${line}\`` : `${fence} ${line} ${fence}`;
}

/** A long text loses its middle, since its end names the step and says what that waits for. */
export function summary(given: string): string {
  const text = given.toWellFormed();
  for (let half = SUMMARY_BYTES / 2; ; half -= 5) {
    const kept = text.length <= 2 * half ? text : `${sliceText(text, 0, half)}…${sliceText(text, -half)}`;
    const escaped = escapeMarkdown(kept);
    if (byteLength(JSON.stringify(escaped)) <= SUMMARY_BYTES) return escaped;
  }
}
