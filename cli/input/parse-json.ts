import { messageOf } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { decodeValue } from "../../contracts/values.js";
import { faultAt, INEXACT_NUMBER, isInexact } from "./syntax-error.js";

/** Reads JSON, in which a tagged value such as a `Date` is decoded. */
export function parseJson(text: string, place: string): unknown {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const offset = offsetOfFault(text);
    throw faultAt(place, text, offset, `not valid JSON: ${describeFault(error, text[offset])}`);
  }
  if (/\d{16}/.test(text)) refuseInexactNumbers(text, place);
  return decodeValue(value);
}

/** V8 gives a position for some faults only. The fault ends the shortest prefix that no more text could mend. */
function offsetOfFault(text: string): number {
  let sound = 0;
  let broken = text.length + 1;
  while (broken - sound > 1) {
    const middle = Math.floor((sound + broken) / 2);
    if (couldBeginJson(text.slice(0, middle))) sound = middle;
    else broken = middle;
  }
  return sound;
}

function couldBeginJson(prefix: string): boolean {
  try {
    JSON.parse(prefix);
    return true;
  } catch (error) {
    const message = messageOf(error);
    const position = / JSON at position (\d+)(?: \(.*\))?$/.exec(message)?.[1];
    return position === undefined ? message === "Unexpected end of JSON input" : Number(position) >= prefix.length;
  }
}

function describeFault(error: unknown, found: string | undefined): string {
  if (found === undefined) return "it ends too soon";
  const explained = /^(.*?)(?: in JSON)? at position \d+(?: \(.*\))?$/.exec(messageOf(error))?.[1];
  return explained?.replace(/^./, (first) => first.toLowerCase()) ?? `unexpected ${JSON.stringify(found)}`;
}

function refuseInexactNumbers(text: string, place: string): void {
  let inString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|"|-?\d[\d.eE+-]*/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && isInexact(token)) throw faultAt(place, text, index, INEXACT_NUMBER);
  }
}
