import type { Context } from "hono";
import { z } from "zod";
import { messageOf, RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import { clip, listChoices } from "../contracts/text.js";
import { fieldPath } from "../contracts/values.js";

/** The `Content-Type` is not looked at, since `curl -d` sends a wrong one. */
async function readJson({ req }: Context): Promise<{ text: string; json: unknown }> {
  const bytes = await req.arrayBuffer();
  if (bytes.byteLength === 0 && Number(req.header("content-length")) > 0)
    throw new RunError("body_consumed", "the body has been read already. Mount the handler before any body parser.");
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes) || "{}";
    return { text, json: JSON.parse(text) };
  } catch (error) {
    throw new RunError("input_invalid", `the body is not JSON: ${messageOf(error)}`);
  }
}

export const readBody = async (c: Context): Promise<unknown> => (await readJson(c)).json;

/** Returns what the schema makes of a part of a request, or throws `input_invalid`. */
export function check<Schema extends z.ZodObject>(what: string, schema: Schema, given: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(given, {
    error: ({ code, input }) => (code === "invalid_type" && input === undefined ? "it is missing" : undefined),
  });
  if (error === undefined) return data;
  const problems = error.issues.map((issue) =>
    issue.code === "unrecognized_keys"
      ? `${what} may not have ${listChoices(issue.keys.map((key) => JSON.stringify(key)))}. ` +
        `Fields: ${listChoices(Object.keys(schema.shape))}`
      : `${fieldPath(what, issue.path)}: ${issue.message}`,
  );
  throw new RunError("input_invalid", listChoices(problems, 10, "; "));
}

/** Returns the type of a field that may be left out, such as `array`. */
const optionalType = (field: unknown): string =>
  field instanceof z.ZodOptional ? (field.unwrap() as z.ZodType).type : "";

/** Returns the query as the schema parses it. A parameter that is given twice where one is wanted fails that. */
export function checkedQuery<Schema extends z.ZodObject>({ req }: Context, schema: Schema): z.output<Schema> {
  const isList = (name: string): boolean => optionalType(schema.shape[name]) === "array";
  const entries = Object.entries(req.queries()).map(([name, all]) => [
    name,
    isList(name) || all.length > 1 ? all : all[0],
  ]);
  return check("query", schema, Object.fromEntries(entries));
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|[\d.eE+-]+/g;

/** Other languages have integers of 64 bits. One that is rounded would name another order. */
export function roundedInteger(json: string): string | undefined {
  for (const [token] of json.matchAll(STRING_OR_NUMBER)) {
    if (/^-?\d{16,}$/.test(token) && String(Number(token)) !== token) return clip(token, 40);
  }
  return undefined;
}

/** Returns the body as the schema parses it. */
export async function checkedBody<Schema extends z.ZodObject>(c: Context, schema: Schema): Promise<z.output<Schema>> {
  const { text, json } = await readJson(c);
  const rounded = roundedInteger(text);
  if (rounded !== undefined)
    throw new RunError("input_invalid", `the body's number ${rounded} would be rounded. Send it as a string.`);
  // Other languages write null for a field that is not set. A cap that is null may have been a NaN, and is refused.
  const isSet = ([name, value]: [string, unknown]): boolean =>
    value !== null || !["string", "boolean"].includes(optionalType(schema.shape[name]));
  return check("body", schema, isRecord(json) ? Object.fromEntries(Object.entries(json).filter(isSet)) : json);
}
