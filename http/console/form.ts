import type { Context } from "hono";
import { RunError } from "../../contracts/errors.js";

export type Form = Partial<Record<string, string>>;

/** Reads a form's fields. A browser sends each line break as CRLF, whatever the text had. */
export async function readForm({ req }: Context): Promise<Form> {
  const fields = new URLSearchParams(await req.text());
  return Object.fromEntries(Array.from(fields, ([name, text]) => [name, text.replaceAll("\r\n", "\n")]));
}

/** Returns a field or a parameter that the console's own pages always give. */
export function requireField(fields: Form, name: string): string {
  const text = fields[name];
  if (!text) throw new RunError("input_invalid", `the request has no ${JSON.stringify(name)}`);
  return text;
}
