import { messageOf } from "../errors.js";
import { isRecord, type JsonObject } from "../json.js";
import type { Checked, Schema } from "../schema.js";

/** What a schema accepts, as JSON Schema, if it implements Standard JSON Schema as zod does. */
export function jsonSchemaOf(schema: Schema | undefined): JsonObject | undefined {
  const { jsonSchema } = (schema?.["~standard"] ?? {}) as { jsonSchema?: { input(options: object): unknown } };
  try {
    const described = jsonSchema?.input({ target: "draft-07", libraryOptions: { unrepresentable: "any" } });
    if (!isRecord(described)) return undefined;
    const { $schema: _, ...rest } = JSON.parse(JSON.stringify(described)) as JsonObject;
    return rest;
  } catch {
    return undefined;
  }
}

export const schemaInstruction = (schema: JsonObject | undefined): string =>
  schema === undefined
    ? "Give your final answer as JSON, and nothing else."
    : `Give your final answer as JSON that matches this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`;

/** A fence closes at the end of a line, where no JSON string can be open, so backticks inside one do not close it. */
const FENCE = /(`{3,})[ \t]*([A-Za-z][\w-]*(?=\s|[[{]))?([\s\S]*?)\1`*(?=[^"\n]*$)/gm;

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
  const fences = [...reply.matchAll(FENCE)];
  const fence = fences.findLast(([, , language]) => language?.toLowerCase() === "json") ?? fences.at(-1);
  return fence === undefined ? whole : parsed(fence[3] ?? "");
}
