// A reference is a string, such as "$steps.fetch.total", by which data names another value. Manifests and graphs use
// references where TypeScript would use a selector. "$$" escapes a dollar, and { kind: "literal", value } any value.

import { isRecord, setOwn } from "./json.js";
import type { Checked } from "./schema.js";
import { clip } from "./text.js";

/** A parsed `$input.a`, `$steps.fetch.a.0`, `$item.a` or `$index`. */
export type Reference =
  { root: "input" | "item" | "index"; fields: string[] } | { root: "steps"; step: string; fields: string[] };

/** The values that references can read. */
export interface ReferenceSources {
  input: unknown;
  steps: Record<string, unknown>;
  item?: unknown;
  index?: number;
}

/** The keys and indexes that lead to a field inside a value. */
export type FieldPath = readonly (string | number)[];

const NAME = /^[\p{L}\p{M}\p{N}_@$-]+$/u;

// A price such as "$5" cannot be a misspelt reference, so it needs no escape.
const looksLikeReference = (text: string): boolean => /^\$[\p{L}_{]/u.test(text);

const isLiteral = (value: Record<string, unknown>): boolean =>
  value.kind === "literal" && Object.hasOwn(value, "value") && Object.keys(value).length === 2;

export function parseReference(text: string): Checked<Reference> {
  const refuse = (why: string): Checked<Reference> => ({
    problem: `${JSON.stringify(clip(text, 80))} is not a reference: ${why}`,
  });
  const [head, ...names] = text.split(".");
  if (head !== "$input" && head !== "$steps" && head !== "$item" && head !== "$index") {
    return refuse('one starts with $input, $steps.<id>, $item or $index. For text that starts with "$", write "$$"');
  }
  if (!names.every((name) => NAME.test(name))) {
    return refuse("one is names joined by dots, as in $input.lines.0.sku, and is never mixed with other text");
  }
  if (head === "$index")
    return names.length > 0 ? refuse("$index has no fields") : { value: { root: "index", fields: [] } };
  if (head !== "$steps") return { value: { root: head === "$input" ? "input" : "item", fields: names } };
  const [step, ...fields] = names;
  return step === undefined ? refuse("a step's id must follow $steps") : { value: { root: "steps", step, fields } };
}

/** Returns the value that a reference names, or `undefined` if it is absent. Only own properties are followed. */
export function readReference(reference: Reference, sources: ReferenceSources): unknown {
  let value = reference.root === "steps" ? outputOf(reference.step, sources) : sources[reference.root];
  for (const field of reference.fields) {
    if (value === null || value === undefined || !Object.hasOwn(value, field)) return undefined;
    value = (value as Record<string, unknown>)[field];
  }
  return value;
}

// `steps` may be a proxy, so it is only read, and not asked what it owns. All that an object inherits, except
// `__proto__`, is a function, which an output never is.
function outputOf(step: string, { steps }: ReferenceSources): unknown {
  if (step === "__proto__") return undefined;
  const output = steps[step];
  return typeof output === "function" ? undefined : output;
}

/** Returns every reference in a value, and a problem for each malformed one, each with its path. */
export function listReferences(value: unknown, at: FieldPath = []): ({ at: FieldPath } & Checked<Reference>)[] {
  if (typeof value === "string") return looksLikeReference(value) ? [{ at, ...parseReference(value) }] : [];
  if (Array.isArray(value)) return value.flatMap((member, index) => listReferences(member, [...at, index]));
  if (!isRecord(value) || isLiteral(value)) return [];
  return Object.entries(value).flatMap(([key, member]) => listReferences(member, [...at, key]));
}

/**
 * Returns a copy of `value` with each reference replaced by what it names, which is not searched for references in
 * turn. An absent value leaves its key out of an object, and is `null` in an array.
 */
export function resolveReferences(value: unknown, sources: ReferenceSources): unknown {
  if (typeof value === "string") {
    if (!looksLikeReference(value)) return value.startsWith("$$") ? value.slice(1) : value;
    const parsed = parseReference(value);
    if (parsed.problem !== undefined) throw new Error(parsed.problem);
    return readReference(parsed.value, sources);
  }
  if (Array.isArray(value)) return value.map((member) => resolveReferences(member, sources) ?? null);
  if (!isRecord(value)) return value;
  if (isLiteral(value)) return value.value;
  const resolved: Record<string, unknown> = {};
  for (const [key, member] of Object.entries(value)) {
    const found = resolveReferences(member, sources);
    if (found !== undefined) setOwn(resolved, key, found);
  }
  return resolved;
}
