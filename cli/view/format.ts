import type { RunStatus } from "../../contracts/envelope.js";
import { plural } from "../../contracts/format.js";
import type { Tags } from "../../contracts/tags.js";
import { sliceText } from "../../contracts/text.js";
import { style } from "../style.js";

export { count, dollars, elapsed, facts, plural, spending } from "../../contracts/format.js";

/** Formats a time in the local time zone. The Swedish locale writes dates as ISO 8601 does. */
export const localTime = (iso: string): string => new Date(iso).toLocaleString("sv-SE");

export function styledStatus(status: RunStatus): string {
  if (status === "succeeded") return style.green(status);
  if (status === "skipped") return style.dim(status);
  if (status === "running") return style.cyan(status);
  return ["failed", "budget_exceeded", "interrupted"].includes(status) ? style.red(status) : style.yellow(status);
}

export const tagsText = (tags: Tags = {}): string =>
  Object.entries(tags)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");

export const indent = (text: string): string[] => text.split(/\r?\n/).map((line) => (line === "" ? "" : `  ${line}`));

const PREVIEW_LINES = 30;

/** Returns the first lines of a value, as text. `--json` gives all of it. */
export function preview(value: unknown): string {
  const compact = typeof value === "string" ? value : JSON.stringify(value);
  const text = typeof value === "string" || compact.length <= 80 ? compact : JSON.stringify(value, null, 2);
  const lines = text.split("\n");
  const shown = lines
    .slice(0, PREVIEW_LINES)
    .map((line) => (line.length > 2000 ? `${sliceText(line, 0, 2000)}…` : line));
  if (lines.length > PREVIEW_LINES) shown.push(style.dim(`… ${plural(lines.length - PREVIEW_LINES, "more line")}`));
  return shown.join("\n");
}

/** Lists the first `most`, and an ellipsis if there are more. */
export const firstOf = (all: string[], most: number): string =>
  [...all.slice(0, most), ...(all.length > most ? ["…"] : [])].join(", ");
