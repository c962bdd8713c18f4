import { messageOf } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { Checked } from "../schema.js";

export const schemaInstruction = (schema: JsonObject | undefined): string =>
  schema === undefined
    ? "Give your final answer as JSON, and nothing else."
    : `Give your final answer as JSON that matches this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`;

/** What stands between each pair of fences. It takes one pass, since a reply may be any text at all. */
function fencedIn(reply: string): string[] {
  const fenced: string[] = [];
  let open: { length: number; end: number } | undefined;
  for (const { 0: line, index: start } of reply.matchAll(/[^\n]+/g)) {
    // Backticks that a quote follows on their line may be inside a JSON string, so they close nothing.
    const lastQuote = line.lastIndexOf('"');
    for (const { 0: fence, index } of line.matchAll(/`{3,}/g)) {
      if (open === undefined) open = { length: fence.length, end: start + index + fence.length };
      else if (fence.length >= open.length && index > lastQuote) {
        fenced.push(reply.slice(open.end, start + index));
        open = undefined;
      }
    }
  }
  return fenced;
}

const LANGUAGE = /^[ \t]*(?!(true|false|null)\s*$)[A-Za-z][\w-]*/;

function parsed(text: string): Checked<unknown> {
  try {
    return { value: JSON.parse(text) };
  } catch (error) {
    return { problem: `it is not JSON: ${messageOf(error)}` };
  }
}

/** The JSON in a reply: its last `json` fence, or else its last fence, or else all of it. */
export function jsonIn(reply: string): Checked<unknown> {
  // A reply that is JSON as a whole has no fence of its own, whatever its strings hold.
  const whole = parsed(reply);
  if (whole.problem === undefined) return whole;
  const fences = fencedIn(reply);
  const fence = fences.findLast((text) => /^[ \t]*json\b/i.test(text)) ?? fences.at(-1);
  return fence === undefined ? whole : parsed(fence.replace(LANGUAGE, ""));
}
