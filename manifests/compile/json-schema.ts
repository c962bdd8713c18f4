import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { isRecord, type Json, type JsonObject, setOwn } from "../../contracts/json.js";
import type { Schema } from "../../contracts/schema.js";
import { listChoices } from "../../contracts/text.js";
import { fieldPath } from "../../contracts/values.js";
import { asJson } from "./as-json.js";

export interface Violation {
  path: (string | number)[];
  message: string;
}

export type Validate = (value: unknown) => Violation[];

// An error for one of these keywords only announces the errors after it, which name the field.
const summaries = new Set(
  "$ref allOf if properties patternProperties additionalProperties unevaluatedProperties items prefixItems".split(" "),
);

/** Returns a function that lists a value's violations of a JSON Schema (draft 2020-12). */
export function validatorOf(schema: JsonObject): Validate {
  let validator: Validator | undefined;
  return (value) => {
    // Each run in the sandbox compiles every manifest, so a schema is indexed only once it is used. The validator
    // adds properties to the schema that it is given, and so gets a copy.
    validator ??= new Validator(JSON.parse(JSON.stringify(schema)), "2020-12", false);
    const { errors } = validator.validate(asJson(value));
    const specific = errors.filter(({ keyword }) => !summaries.has(keyword));
    return (specific.length > 0 ? specific : errors).map(toViolation);
  };
}

function toViolation({ instanceLocation, keyword, error }: OutputUnit): Violation {
  const path = instanceLocation
    .split("/")
    .slice(1)
    .map((part) => decodeURIComponent(part).replaceAll("~1", "/").replaceAll("~0", "~"))
    .map((key) => (/^(0|[1-9]\d{0,8})$/.test(key) ? Number(key) : key));
  const missing = keyword === "required" ? /"(.*)"/s.exec(error)?.[1] : undefined;
  if (missing !== undefined) return { path: [...path, missing], message: "is required, and is missing" };
  if (keyword === "false") return { path, message: "is not allowed by the schema" };
  return { path, message: error.replace(/^Instance\b/, "The value").replace(/\.$/, "") };
}

export function describeViolations(name: string, violations: readonly Violation[]): string {
  const lines = violations.map(({ path, message }) => `${fieldPath(name, path)}: ${message}`);
  return listChoices(lines, 20, "; ");
}

/** Returns a copy of `value` in which each absent property that has a `default` takes it. */
export function withDefaults(schema: Json | undefined, value: unknown): unknown {
  if (!isRecord(schema) || !isRecord(schema.properties)) return value;
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  const filled = { ...(value as Record<string, unknown>) };
  for (const [key, property] of Object.entries(schema.properties)) {
    const given = Object.hasOwn(filled, key) ? filled[key] : undefined;
    const member = given === undefined && isRecord(property) ? property.default : withDefaults(property, given);
    if (member !== undefined) setOwn(filled, key, member);
  }
  return filled;
}

/** Wraps a JSON Schema as a Standard Schema. A value goes through `prepare` before it is checked and returned. */
export function standardSchema(
  schema: JsonObject,
  validate: Validate = validatorOf(schema),
  prepare: (value: unknown) => unknown = (value) => value,
): Schema {
  const standard = {
    version: 1,
    vendor: "perdure",
    jsonSchema: { input: (): JsonObject => schema, output: (): JsonObject => schema },
    validate: (raw: unknown): { value: unknown } | { issues: Violation[] } => {
      const value = prepare(raw);
      const issues = validate(value);
      return issues.length > 0 ? { issues } : { value };
    },
  };
  return { "~standard": standard };
}
