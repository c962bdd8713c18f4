import { clip } from "../../contracts/text.js";

/** Temporal refuses a summary over 400 bytes, counted as a JSON payload with its metadata. */
const SUMMARY_BYTES = 160;

/** Text in which Markdown finds nothing to do, such as most paths. */
const inert = /^[A-Za-z0-9](?:[A-Za-z0-9 ,.:/+~%[\]-]|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9]))*$/;

/** What the Web UI's renderer gives a meaning, and unescapes. It would show a backslash before any other mark. */
const special = /[\\`*_{}[\]()#+\-.!:|&<>~^$]/g;

/** The Web UI renders summaries and details as Markdown, and users' text must stay text. */
export function escapeMarkdown(text: string): string {
  const line = text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ");
  return inert.test(line) && !/~.*~|:\/\/|\]:/.test(line) ? line : line.replace(special, "\\$&");
}

/** A code span, fenced by more backticks than the text holds in a row. */
export function codeSpan(text: string): string {
  const line = text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ");
  const fence = "`".repeat(Math.max(0, ...(line.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return fence.length === 1 ? `\`${line}\`` : `${fence} ${line} ${fence}`;
}

export function summary(text: string): string {
  return clip(escapeMarkdown(clip(text, SUMMARY_BYTES)), SUMMARY_BYTES + 10);
}
