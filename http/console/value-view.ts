import { count } from "../../contracts/format.js";
import { isRecord } from "../../contracts/json.js";
import { sliceText } from "../../contracts/text.js";
import { isStoredRef, isUndefined } from "../../contracts/values.js";
import { type Html, html } from "./html.js";

/** Past these, JSON is easier to read than nested lists are. */
const MOST = { depth: 3, members: 30 };

const isWebUrl = (text: string): boolean => /^https?:\/\/\S+$/i.test(text) && URL.canParse(text);

export const shortened = (text: string, most: number): string =>
  text.length > most ? `${sliceText(text, 0, most)}…` : text;

/** Whether this is what an envelope has in place of a large value. */
function isPreview(wire: unknown): wire is { preview?: string; bytes: number } {
  if (isStoredRef(wire)) return true;
  return isRecord(wire) && String(Object.keys(wire)) === "preview,bytes" && typeof wire.preview === "string";
}

/** Returns the text of a value that JSON cannot hold, such as a date, if it has a plain one. */
function taggedText(wire: unknown): string | undefined {
  if (!isRecord(wire)) return undefined;
  if (wire.$perdure === "undefined") return "undefined";
  const isScalar = ["Date", "BigInt", "Number"].includes(wire.$perdure as string);
  return isScalar && typeof wire.value === "string" ? wire.value : undefined;
}

/** Writes a date as its text, and leaves out a member that is `undefined`. */
const plainJson = (wire: unknown, indent?: number): string =>
  JSON.stringify(wire, (_, member) => (isUndefined(member) ? undefined : (taggedText(member) ?? member)), indent);

const codeBlock = (text: string): Html => html`<pre tabindex="0"><code>${text}</code></pre>`;

/** Shows a value in wire form, whole. Only a string that is all an `http` or `https` URL becomes a link. */
export function valueView(wire: unknown, depth = 0): Html {
  if (typeof wire === "string" && wire !== "") {
    return isWebUrl(wire)
      ? html`<a class="text" href="${wire}" target="_blank" rel="noreferrer">${wire}</a>`
      : html`<span class="text">${wire}</span>`;
  }
  const members = typeof wire === "object" && wire !== null ? Object.entries(wire) : [];
  const tagged = taggedText(wire);
  if (members.length === 0 || tagged) return html`<code>${tagged ?? JSON.stringify(wire)}</code>`;
  if (depth === MOST.depth || members.length > MOST.members) return codeBlock(plainJson(wire, 2));
  if (Array.isArray(wire))
    return html`<ul class="members">${wire.map((member) => html`<li>${valueView(member, depth + 1)}</li>`)}</ul>`;
  const entries = members.map(([key, member]) => html`<dt>${key}</dt><dd>${valueView(member, depth + 1)}</dd>`);
  return html`<dl class="members">${entries}</dl>`;
}

const OUTPUT_CHARACTERS = 10_000;

/** Shows an output, or the start of a long one. */
export function outputView(wire: unknown): Html {
  const start = (text: string, size: string): Html =>
    html`${codeBlock(text)}<p class="hint">This is the start of ${size}.</p>`;
  if (isPreview(wire)) return start(wire.preview ?? "…", `${count(Number(wire.bytes))} bytes`);
  const text = typeof wire === "string" ? wire : (JSON.stringify(wire) ?? "");
  if (text.length <= OUTPUT_CHARACTERS) return valueView(wire);
  return start(shortened(text, OUTPUT_CHARACTERS / 20), `${count(text.length)} characters`);
}

/** Returns the start of an output, for one line. */
export function outputLine(wire: unknown): string {
  const text = isPreview(wire) ? wire.preview : typeof wire === "string" ? wire : plainJson(wire);
  return shortened(text ?? "", 140).replace(/\s+/g, " ");
}
