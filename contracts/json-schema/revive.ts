// A model writes JSON, but a schema may want a `Date`, a `bigint`, a `Set` or a `Map`. Its JSON Schema then describes
// the JSON that stands for that value, and has a keyword of Perdure's own by which the value is made again. The keyword
// is in the JSON Schema because that is all that the sandbox has of a driver file's tools.

import { RunError } from "../errors.js";
import { isRecord, type Json, type JsonObject } from "../json.js";
import { describeIssues } from "../schema.js";
import { isPairs } from "../values.js";
import {
  isNever,
  isObjectSchema,
  listOf,
  mapValues,
  nodesOf,
  objectOf,
  resolve,
  rewrite,
  typesOf,
} from "./subschemas.js";

export const REVIVE = "x-perdure-revive";

/** Perdure's other keyword. It holds the schema as 0.1.0 described it, where that differs: see `former.ts`. */
export const FORMER = "x-perdure-former";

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

const revivers = {
  date: { expected: "an ISO 8601 date and time with its offset, such as 2030-05-06T09:30:00Z", make: toDate },
  bigint: { expected: "an integer's digits in a string", make: (json) => (isInteger(json) ? BigInt(json) : undefined) },
  set: { expected: "an array", make: (json) => (Array.isArray(json) ? new Set(json) : undefined) },
  map: { expected: "an array of [key, value] pairs", make: (json) => (isPairs(json) ? new Map(json) : undefined) },
} satisfies Record<string, { expected: string; make(json: unknown): unknown }>;

export type Revivable = keyof typeof revivers;

/** In place of a kind, this says that a function of the user's expects what the model wrote, all the way down. */
export const NOTHING = "nothing";

/** A replacer for `JSON.stringify` that writes these values as a model does. A `Date` writes itself so. */
export function unrevive(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  return value instanceof Map || value instanceof Set ? [...value] : value;
}

const reviverAt = (node: JsonObject): (typeof revivers)[Revivable] | undefined => revivers[node[REVIVE] as Revivable];

function hasType(value: unknown, type: Json): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}

/** Such a value has come in wire form, or has been revived by another part of the schema, as in an intersection. */
const isRevived = (value: unknown): boolean =>
  typeof value === "bigint" || [Date, Set, Map, Uint8Array].some((type) => value instanceof type);

/** Returns the schema of an array's item or an object's property, if there is one. */
function memberSchema(node: JsonObject, key: string | number): JsonObject | undefined {
  const { items, additionalItems, additionalProperties } = node;
  const properties = objectOf(node.properties);
  let schema = Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
  if (typeof key === "number") schema = Array.isArray(items) ? (items[key] ?? additionalItems) : items;
  return isObjectSchema(schema) ? schema : undefined;
}

const membersOf = (value: unknown): [string | number, unknown][] =>
  Array.isArray(value) ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];

type Path = (string | number)[];

const WHOLE = Number.POSITIVE_INFINITY;

class Revival {
  readonly issues: { path: Path; message: string }[] = [];

  constructor(private readonly root: JsonObject) {}

  revive(node: JsonObject, given: unknown, path: Path): unknown {
    if (node[REVIVE] === NOTHING) return given;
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
    const at = (member: unknown, key: string | number): unknown => {
      const schema = memberSchema(node, key);
      return schema === undefined ? member : this.revive(schema, member, [...path, key]);
    };
    if (Array.isArray(value)) return value.map(at);
    return isRecord(value) && !isRevived(value) ? mapValues(value, at) : value;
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
    const allows = (choices: Json[], test: (choice: Json) => boolean): boolean =>
      choices.length === 0 || choices.some(test);
    const isOfType = allows(typesOf(node), (type) => hasType(value, type));
    if (reviver !== undefined)
      return depth === WHOLE ? isOfType && reviver.make(value) !== undefined : !isRecord(value);
    const fitsMembers = (depth: number): boolean =>
      membersOf(value).every(([key, member]) => {
        const schema = memberSchema(node, key);
        return schema === undefined || this.fits(schema, member, depth);
      });
    const isComplete = !isRecord(value) || listOf(node.required).every((key) => Object.hasOwn(value, String(key)));
    return (
      isOfType &&
      !isNever(node) &&
      allows(node.const === undefined ? listOf(node.enum) : [node.const], (constant) => constant === value) &&
      allows(listOf(node.anyOf ?? node.oneOf), (branch) => this.fits(objectOf(branch), value, depth)) &&
      this.partsOf(node).every((part) => this.fits(part, value, depth)) &&
      // The shallow comparison goes first, so that a union's discriminator saves a walk of the whole value.
      (depth === 0 || (isComplete && fitsMembers(0) && fitsMembers(depth - 1)))
    );
  }
}

/**
 * Turns a model's JSON into the value that `described` wants. A part that cannot be revived is left as it is, since a
 * `catch` or a `preprocess` may still take it, and `problem` says what the model should have written there.
 */
export function revive(
  described: JsonObject | undefined,
  json: unknown,
  name: string,
): { value: unknown; problem?: string } {
  if (json === undefined || described === undefined || !nodesOf(described).some(reviverAt)) return { value: json };
  const revival = new Revival(described);
  const value = revival.revive(described, json, []);
  return revival.issues.length > 0 ? { value, problem: describeIssues(revival.issues, name) } : { value };
}

/** Calls `use` with a model's input, revived. If that is turned down, the error has the problem of reviving it. */
export async function withRevived<T>(
  described: JsonObject | undefined,
  json: unknown,
  use: (input: unknown) => Promise<T>,
): Promise<T> {
  const { value, problem } = revive(described, json, "input");
  return use(value).catch((error) => {
    const isCause = problem !== undefined && RunError.is(error) && error.code === "input_invalid";
    throw isCause ? new RunError(error.code, problem) : error;
  });
}

/** Returns a JSON Schema as a model is shown it. */
export const shown = (described: JsonObject): JsonObject =>
  rewrite(described, ({ [REVIVE]: _kind, [FORMER]: _former, ...node }) => node);
