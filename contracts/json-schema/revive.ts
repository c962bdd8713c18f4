// A model writes JSON, but a schema may want a `Date`, a `bigint`, a `Set` or a `Map`. Its JSON Schema then describes
// the JSON that stands for that value, and has a keyword of Perdure's own by which the value is made again. The keyword
// is in the JSON Schema because that is all that the sandbox has of a driver file's tools.

import { RunError } from "../errors.js";
import { isRecord, type Json, type JsonObject } from "../json.js";
import { check, type Schema } from "../schema.js";
import { listOf, mapValues, nodesOf, objectOf, resolve, rewrite, typesOf } from "./subschemas.js";

export const REVIVE = "x-perdure-revive";

const ISO_DATE = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** A time without an offset is refused, since each worker would read it in its own zone. */
function toDate(json: unknown): Date | undefined {
  const [text, day] = (typeof json === "string" && ISO_DATE.exec(json)) || [];
  if (text === undefined || day === undefined || Number.isNaN(Date.parse(text))) return undefined;
  // `Date` would take 30 February for a day in March.
  return new Date(day).toISOString().startsWith(day) ? new Date(text) : undefined;
}

const isInteger = (json: unknown): json is string | number =>
  typeof json === "string" ? /^-?\d+$/.test(json) : Number.isSafeInteger(json);

const isPairs = (json: unknown): json is [unknown, unknown][] =>
  Array.isArray(json) && json.every((pair) => Array.isArray(pair) && pair.length === 2);

const revivers = {
  date: { expected: "an ISO 8601 date and time with its offset, such as 2030-05-06T09:30:00Z", make: toDate },
  bigint: { expected: "an integer's digits in a string", make: (json) => (isInteger(json) ? BigInt(json) : undefined) },
  set: { expected: "an array", make: (json) => (Array.isArray(json) ? new Set(json) : undefined) },
  map: { expected: "an array of [key, value] pairs", make: (json) => (isPairs(json) ? new Map(json) : undefined) },
} satisfies Record<string, { expected: string; make(json: unknown): unknown }>;

export type Revivable = keyof typeof revivers;

const reviverAt = (node: JsonObject): (typeof revivers)[Revivable] | undefined => revivers[node[REVIVE] as Revivable];

function hasType(value: unknown, type: Json): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}

/** Two parts of a schema may describe one value, as the sides of an intersection do. */
const isRevived = (value: unknown): boolean =>
  typeof value === "bigint" || value instanceof Date || value instanceof Set || value instanceof Map;

type Path = (string | number)[];

const WHOLE = Number.POSITIVE_INFINITY;

class Revival {
  readonly issues: { path: Path; message: string }[] = [];

  constructor(private readonly root: JsonObject) {}

  revive(node: JsonObject, given: unknown, path: Path): unknown {
    const branch = this.branchFor(node, given);
    const whole = [...this.partsOf(node), ...(branch ? [branch] : [])];
    const value = this.members(
      node,
      whole.reduce((revived, part) => this.revive(part, revived, path), given),
      path,
    );
    const reviver = reviverAt(node);
    if (reviver === undefined || isRevived(value)) return value;
    const made = reviver.make(value);
    if (made === undefined) this.issues.push({ path, message: `expected ${reviver.expected}` });
    return made ?? value;
  }

  private members(node: JsonObject, value: unknown, path: Path): unknown {
    const at = (schema: Json | undefined, member: unknown, key: string | number): unknown =>
      isRecord(schema) ? this.revive(schema, member, [...path, key]) : member;
    const { items, additionalItems, additionalProperties } = node;
    if (Array.isArray(value)) {
      return value.map((item, i) => at(Array.isArray(items) ? (items[i] ?? additionalItems) : items, item, i));
    }
    if (!isRecord(value) || isRevived(value)) return value;
    const properties = objectOf(node.properties);
    return mapValues(value, (member, key) =>
      at(Object.hasOwn(properties, key) ? properties[key] : additionalProperties, member, key),
    );
  }

  /** The other schemas that hold for the same value. */
  private partsOf(node: JsonObject): JsonObject[] {
    return [resolve(this.root, node.$ref), ...listOf(node.allOf).map(objectOf)].filter((part) => part !== undefined);
  }

  /** The alternative of a union that the value is meant for. If it fits none, the nearest gives the best error. */
  private branchFor({ anyOf, oneOf }: JsonObject, value: unknown): JsonObject | undefined {
    const branches = listOf(anyOf ?? oneOf).map(objectOf);
    const fitting = (depth: number): JsonObject | undefined => branches.find((one) => this.fits(one, value, depth));
    return fitting(WHOLE) ?? fitting(1) ?? fitting(0);
  }

  /** Compares types, constants and required properties, `depth` levels down. Short of `WHOLE`, a bad date fits. */
  private fits(node: JsonObject, value: unknown, depth: number): boolean {
    const reviver = reviverAt(node);
    if (reviver !== undefined) return reviver.make(value) !== undefined || (depth !== WHOLE && !isRecord(value));
    const allows = (choices: Json[], test: (choice: Json) => boolean): boolean =>
      choices.length === 0 || choices.some(test);
    const fitsMembers = (object: Record<string, unknown>, depth: number): boolean =>
      Object.entries(objectOf(node.properties)).every(([key, property]) =>
        Object.hasOwn(object, key)
          ? this.fits(objectOf(property), object[key], depth)
          : !listOf(node.required).includes(key),
      );
    return (
      allows(typesOf(node), (type) => hasType(value, type)) &&
      allows(node.const === undefined ? listOf(node.enum) : [node.const], (constant) => constant === value) &&
      allows(listOf(node.anyOf ?? node.oneOf), (branch) => this.fits(objectOf(branch), value, depth)) &&
      this.partsOf(node).every((part) => this.fits(part, value, depth)) &&
      // The shallow comparison goes first, so that a union's discriminator saves a walk of the whole value.
      (depth === 0 || !isRecord(value) || (fitsMembers(value, 0) && fitsMembers(value, depth - 1)))
    );
  }
}

/** Returns a schema that turns a model's JSON into the value that `described` wants, if those can differ. */
export function reviverOf(described: JsonObject | undefined): Schema | undefined {
  if (described === undefined || !nodesOf(described).some(reviverAt)) return undefined;
  const validate: Schema["~standard"]["validate"] = (json) => {
    const revival = new Revival(described);
    const value = revival.revive(described, json, []);
    return revival.issues.length > 0 ? { issues: revival.issues } : { value };
  };
  return { "~standard": { validate } };
}

/**
 * Calls `use` with a model's input, revived. Input that cannot be revived goes as it is, since a `catch` or a
 * `preprocess` may still take it. If it is then turned down, the error says what the model should have written.
 */
export async function withRevived<T>(
  described: JsonObject | undefined,
  json: unknown,
  use: (input: unknown) => Promise<T>,
): Promise<T> {
  const revived = await check(reviverOf(described), json, "input");
  if (revived.problem === undefined) return use(revived.value);
  return use(json).catch((error) => {
    throw RunError.is(error) && error.code === "input_invalid" ? new RunError(error.code, revived.problem) : error;
  });
}

/** Returns a JSON Schema as a model is shown it. */
export const shown = (described: JsonObject): JsonObject => rewrite(described, ({ [REVIVE]: _, ...node }) => node);
