import { isRecord, setOwn } from "./json.js";
import type { Checked } from "./schema.js";
import { clip } from "./text.js";

/** A parsed `$input.a`, `$steps.fetch.a.0`, `$item.a` or `$index`. */
export type Reference =
  { root: "input" | "item" | "index"; fields: string[] } | { root: "steps"; step: string; fields: string[] };

/** What references read. */
export interface Sources {
  input: unknown;
  steps: Record<string, unknown>;
  item?: unknown;
  index?: number;
}

/** The keys and indexes that lead to a place in a value. */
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

/** The value that a reference names, or `undefined` if it is absent. Only own properties are followed. */
export function readReference(reference: Reference, sources: Sources): unknown {
  let value = reference.root === "steps" ? outputOf(reference.step, sources) : sources[reference.root];
  for (const field of reference.fields) {
    if (value === null || value === undefined || !Object.hasOwn(value, field)) return undefined;
    value = (value as Record<string, unknown>)[field];
  }
  return value;
}

// `steps` may be a proxy that answers only reads, so what an object inherits is told apart by identity.
function outputOf(step: string, { steps }: Sources): unknown {
  if (step === "__proto__") return undefined;
  const output = steps[step];
  return typeof output === "function" ? undefined : output;
}

/** Every reference in a value, and every string that starts like one and is not, each with its place. */
export function listReferences(value: unknown, at: FieldPath = []): ({ at: FieldPath } & Checked<Reference>)[] {
  if (typeof value === "string") return looksLikeReference(value) ? [{ at, ...parseReference(value) }] : [];
  if (Array.isArray(value)) return value.flatMap((member, index) => listReferences(member, [...at, index]));
  if (!isRecord(value) || isLiteral(value)) return [];
  return Object.entries(value).flatMap(([key, member]) => listReferences(member, [...at, key]));
}

/**
 * A copy of `value` with each reference replaced by what it names, which is not searched again. An absent value
 * leaves its key out of an object, and is `null` in an array.
 */
export function resolveReferences(value: unknown, sources: Sources): unknown {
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
