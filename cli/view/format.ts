import type { Envelope, RunStatus } from "../../contracts/envelope.js";
import type { Tags } from "../../contracts/tags.js";
import { sliceText } from "../../contracts/text.js";
import { style } from "../style.js";

export const count = (number: number): string => number.toLocaleString("en-US");

export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return days === 0 ? `${hours} h ${minutes % 60} min` : `${days} d ${hours % 24} h`;
}

/** How long something took, or has taken so far. */
export function elapsed({ started_at, ended_at }: { started_at?: string; ended_at?: string }): string {
  const ms = (ended_at === undefined ? Date.now() : Date.parse(ended_at)) - Date.parse(started_at ?? "");
  return Number.isNaN(ms) ? "" : duration(ms);
}

/** Formats a time in the local time zone. The Swedish locale writes dates as ISO 8601 does. */
export const localTime = (iso: string): string => new Date(iso).toLocaleString("sv-SE");

/** Joins the parts that are not empty. */
export const facts = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join(" · ");

export const dollars = (cost: number): string => `$${cost.toFixed(cost >= 1 ? 2 : cost >= 0.0001 ? 4 : 6)}`;

/** What a run has cost, and the tokens that it has used. Empty for a run that has used none. */
export function spending({ metadata: { cost_usd: cost, usage } }: Envelope): string {
  const tokens = usage !== undefined && usage.input_tokens + usage.output_tokens > 0;
  return facts(
    cost ? dollars(cost) : undefined,
    tokens && `${count(usage.input_tokens)} tokens in, ${count(usage.output_tokens)} out`,
  );
}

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
