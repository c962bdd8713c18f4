// A gate does not publish its schema, so its form is made from the value that it shows: a field for each member of an
// object, or one for the whole. The gate checks the edit.
import { z } from "zod";
import { messageOf, RunError } from "../../../contracts/errors.js";
import { isRecord, type Json } from "../../../contracts/json.js";
import { isTagged, isUndefined } from "../../../contracts/values.js";
import { roundedInteger } from "../../read-request.js";
import type { Form } from "../form.js";
import { type Html, html } from "../html.js";

interface Field {
  name: string;
  label: string;
  /** The member of the value that it edits, unless it edits the whole. */
  key?: string;
  wire: Json;
}

interface Editor {
  write(wire: Json): string;
  /** It throws a message that completes the field's label. */
  read(text: string): Json;
  control(name: string, text: string): Html;
}

function fail(problem: string): never {
  throw new Error(problem);
}

/** Returns what was read from `text`, unless that is not what the person has typed. */
function unrounded(value: Json, text: string): Json {
  const rounded = roundedInteger(text);
  return rounded === undefined ? value : fail(`has the number ${rounded}, which would be rounded`);
}

function parseJson(text: string): Json {
  try {
    return JSON.parse(text);
  } catch (error) {
    return fail(`must be JSON: ${messageOf(error)}`);
  }
}

const Day = z.iso.date();

/** `Date.parse` alone would take the 31st of February for a day in March. */
function parseTime(text: string): number {
  const [, day] = /^(.{10})(T.+(Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  return Day.safeParse(day).success ? Date.parse(text) : Number.NaN;
}

/** A browser drops a line break that directly follows the tag, so one is put there. */
function textarea(name: string, text: string, kind: "prose" | "json"): Html {
  const rows = Math.min(16, text.split("\n").length + Math.floor(text.length / 70));
  const checks = String(kind === "prose");
  return html`<textarea name="${name}" class="${kind}" rows="${rows}" spellcheck="${checks}">\n${text}</textarea>`;
}

const editors = {
  string: { write: String, read: (text) => text, control: (name, text) => textarea(name, text, "prose") },
  number: {
    write: String,
    read: (text) =>
      text.trim() !== "" && Number.isFinite(Number(text)) ? unrounded(Number(text), text) : fail("must be a number"),
    control: (name, text) => html`<input name="${name}" type="number" step="any" value="${text}">`,
  },
  boolean: {
    write: String,
    read: (text) => text === "true",
    control: (name, text) => html`<select name="${name}">
      <option>true</option><option ${text === "false" && "selected"}>false</option>
    </select>`,
  },
  date: {
    write: (wire) => String((wire as { value: string }).value),
    read(text) {
      const time = parseTime(text.trim());
      if (Number.isNaN(time)) fail("must be a time such as 2030-01-31T09:00:00Z");
      return { $perdure: "Date", value: new Date(time).toISOString() };
    },
    control: (name, text) => html`<input name="${name}" value="${text}">`,
  },
  json: {
    write: (wire) => JSON.stringify(wire, null, 2),
    read: (text) => unrounded(parseJson(text), text),
    control: (name, text) => textarea(name, text, "json"),
  },
} satisfies Record<string, Editor>;

function editorOf(wire: Json): Editor {
  const type = typeof wire;
  if (type === "string" || type === "number" || type === "boolean") return editors[type];
  return isRecord(wire) && wire.$perdure === "Date" ? editors.date : editors.json;
}

const MOST_FIELDS = 30;

function fieldsOf(value: Json): Field[] {
  const entries = isRecord(value) && !isTagged(value) ? Object.entries(value) : [];
  const members = entries.filter(([, wire]) => !isUndefined(wire));
  if (members.length === 0 || members.length > MOST_FIELDS) return [{ name: "value", label: "Value", wire: value }];
  return members.map(([key, wire], index) => ({ name: `value.${index}`, label: key, key, wire }));
}

/** Returns a text as it comes back from a form that nobody has touched. */
const asSent = (text: string): string => text.toWellFormed().replace(/\r\n?/g, "\n").replaceAll("\0", "\uFFFD");

/** Returns the fields for a value in wire form, with what the person has `typed` in them, if anything. */
export function valueFields(value: Json, typed: Form = {}): Html[] {
  return fieldsOf(value).map(({ name, label, wire }) => {
    const { write, control } = editorOf(wire);
    return html`<label class="field"><span>${label}</span>${control(name, typed[name] ?? write(wire))}</label>`;
  });
}

/** Returns the value as it was edited, or `undefined` if it was not. A member whose field is untouched stays exactly as it is. */
export function editedValue(value: Json, form: Form): Json | undefined {
  const edits = fieldsOf(value).flatMap(({ name, label, key, wire }): [string | undefined, Json][] => {
    const { write, read } = editorOf(wire);
    const text = form[name];
    try {
      return text === undefined || text === asSent(write(wire)) ? [] : [[key, read(text)]];
    } catch (error) {
      throw new RunError("input_invalid", `${JSON.stringify(label)} ${messageOf(error)}`);
    }
  });
  const [first] = edits;
  if (first === undefined) return undefined;
  return first[0] === undefined ? first[1] : { ...(value as object), ...Object.fromEntries(edits) };
}
