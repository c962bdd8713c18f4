// What several pages show in the same way.
import { plural } from "../../contracts/format.js";
import type { Tags } from "../../contracts/tags.js";
import { type Content, type Html, html } from "./html.js";
import type { Urls } from "./urls.js";

export type Tone = "good" | "bad" | "warn" | "busy" | "quiet";

const tones: Record<string, Tone> = {
  succeeded: "good",
  running: "busy",
  failed: "bad",
  budget_exceeded: "bad",
  interrupted: "bad",
  approval_required: "warn",
  stalled: "warn",
  cancelling: "warn",
};

export const toneOf = (status: string): Tone => tones[status] ?? "quiet";

const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Turns a message of the client's into a sentence. */
export const sentence = (text: string): string => capitalised(/[.?!]$/.test(text) ? text : `${text}.`);

export const statusName = (status: string): string => capitalised(status.replaceAll("_", " "));

export function statusBadge(status: string, detail?: string): Html {
  const shown = detail === "paused" || detail === "suspended" ? detail : status;
  return html`<span class="badge ${toneOf(shown)}">${statusName(shown)}</span>`;
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

/** Shows how far a time is from now, since the server does not know the reader's time zone. */
export function relativeTime(iso: string): Html {
  const ms = Date.parse(iso) - Date.now();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? [];
  const span = unit && plural(Math.round(Math.abs(ms) / size), unit);
  const text = ms > 5_000 ? `in ${span ?? "under a minute"}` : span === undefined ? "just now" : `${span} ago`;
  return html`<time datetime="${iso}" title="${iso.replace("T", " ").replace(/\.\d+Z/, " UTC")}">${text}</time>`;
}

export const notice = (tone: Tone, content: Content): Html =>
  html`<div class="notice ${tone}" role="${tone === "bad" ? "alert" : "status"}">${content}</div>`;

/** What a page or a list has in place of its entries. */
export const blank = (heading: string, explanation: Content): Html =>
  html`<div class="blank"><h2>${heading}</h2><p>${explanation}</p></div>`;

export const tagLinks = (urls: Urls, tags: Tags = {}): Html[] =>
  Object.entries(tags)
    .map(([name, value]) => `${name}=${value}`)
    .map((tag) => html`<a class="tag" href="${urls.runs({ tag })}">${tag}</a>`);

/** What a form has brought about. The address of the next page has only the key, so no link can put words in a notice. */
const outcomes = {
  approved: ["good", "You have approved."],
  rejected: ["quiet", "You have rejected."],
  counted: ["good", "Your approval counts. The gate waits for more."],
  restarted: ["good", "Your approval counts. You have changed the value, so the others must approve again."],
  duplicate: ["quiet", "You have approved this before, and count once."],
  unconfirmed: ["warn", "Your decision is stored, but the run has not read it yet, and may still refuse it."],
  queued: ["warn", "Your request is stored, but the run has not read it yet."],
  ended: ["quiet", "The run had ended already."],
  started: ["good", "This run has been started."],
  attached: ["quiet", "This run had been started before, so no other was."],
} satisfies Record<string, [Tone, string]>;

export type Outcome = keyof typeof outcomes;

export function outcomeNotice(outcome = ""): Content {
  if (!Object.hasOwn(outcomes, outcome)) return undefined;
  const [tone, text] = outcomes[outcome as Outcome];
  return notice(tone, text);
}
