import { fromBase64, toBase64 } from "./base64.js";
import { RunError } from "./errors.js";
import { isRecord, type Json, type JsonObject, setOwn } from "./json.js";
import { limits } from "./limits.js";
import { describeValue } from "./text.js";

/** Tags a value that JSON cannot hold, as in `{ "$perdure": "Date", "value": "2030-01-01T00:00:00.000Z" }`. */
const TAG = "$perdure";

/** A value in wire form, which is how it is sent and stored. Plain JSON is its own wire form. */
export interface Encoded {
  wire: Json;
  /** About the size of the whole value as JSON, stored parts included. */
  bytes: number;
  /** Some part of `wire` is a {@link StoredRef}, so it must be resolved before it is decoded. */
  stored?: true;
}

/** Stands in for a value that is in storage, as JSON, under the SHA-256 of that JSON. */
export type StoredRef = { $perdure: "stored"; sha256: string; bytes: number; preview?: string };

export function isStoredRef(wire: unknown): wire is StoredRef {
  return isRecord(wire) && wire[TAG] === "stored" && typeof wire.sha256 === "string";
}

export function isUndefined(wire: Json): boolean {
  return isRecord(wire) && wire[TAG] === "undefined";
}

const tagged = (tag: string, value: Json): JsonObject => ({ [TAG]: tag, value });

/** Asks for a built-in's name, since `instanceof` fails for an object made on the other side of the sandbox. */
const builtInName = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Returns the path to a part of a value, as in `items[2].price`. */
export function fieldPath(root: string, keys: readonly PropertyKey[]): string {
  return keys.reduce<string>((path, key) => {
    if (typeof key === "number") return `${path}[${key}]`;
    if (!/^[A-Za-z_$][\w$]*$/.test(String(key))) return `${path}[${JSON.stringify(String(key))}]`;
    return path === "" ? String(key) : `${path}.${String(key)}`;
  }, root);
}

/** A value's share of its JSON, without its members. Close enough for thresholds, and far quicker than exact. */
function ownBytes(value: unknown): number {
  if (typeof value === "string") return value.length + 3;
  return typeof value === "number" ? String(value).length + 1 : typeof value === "object" ? 3 : 5;
}

/** About the size of a value's wire form, as {@link encodeValue} would count it. */
export function wireBytes(wire: Json): number {
  let bytes = ownBytes(wire);
  if (Array.isArray(wire)) for (const member of wire) bytes += wireBytes(member);
  else if (isRecord(wire)) for (const key in wire) bytes += key.length + 3 + wireBytes(wire[key] as Json);
  return bytes;
}

/** The size of a value, and how many levels of arrays and objects it has. */
export interface Measure {
  bytes: number;
  height: number;
}

/** Knows values that cannot change, so that one which is encoded again is not walked again. */
export interface EncodingCache {
  /** Returns the value's wire form, if the value is one that cannot change. */
  wireOf(value: object): Json | undefined;
  measureOf(value: object): Measure | undefined;
  setMeasure(value: object, measure: Measure): void;
  /**
   * Replaces members with their wire forms, from `start` up to the first that has not been measured. It returns where it
   * stopped, and their measure together. That is many times quicker than asking for each.
   */
  replaceMeasured(members: unknown[], start: number): Measure & { end: number };
}

class Encoder {
  bytes = 0;
  /** The greatest depth that the part being encoded has reached. */
  private deepest = 0;
  private readonly keys: (string | number)[] = [];
  private readonly ancestors: object[] = [];

  constructor(
    private readonly role: "input" | "output",
    private readonly cache?: EncodingCache,
  ) {}

  encode(value: unknown): Json {
    this.count(ownBytes(value));
    switch (typeof value) {
      case "string":
      case "boolean":
        return value;
      case "number":
        if (Object.is(value, -0)) return tagged("Number", "-0");
        return Number.isFinite(value) ? value : tagged("Number", String(value));
      case "bigint":
        return tagged("BigInt", this.encode(value.toString()));
      case "undefined":
        return { [TAG]: "undefined" };
      case "object":
        return value === null ? null : this.nested(value);
      default:
        return this.refuse(describeValue(value));
    }
  }

  private count(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > limits.valueBytes) {
      throw new RunError("limit_exceeded", `the ${this.role} is over the limit of ${limits.valueBytes >> 20} MiB`);
    }
  }

  private reach(height: number): void {
    this.deepest = Math.max(this.deepest, this.ancestors.length + height);
    if (this.deepest > limits.valueDepth) {
      throw new RunError("limit_exceeded", `the ${this.role} nests deeper than the limit of ${limits.valueDepth}`);
    }
  }

  private nested(value: object): Json {
    const { cache } = this;
    const known = cache?.wireOf(value);
    if (cache === undefined || known === undefined) return this.walk(value);

    const measure = cache.measureOf(value);
    if (measure !== undefined) {
      this.count(measure.bytes);
      this.reach(measure.height);
      return known;
    }
    const { bytes, deepest } = this;
    this.deepest = 0;
    this.walk(value);
    cache.setMeasure(value, { bytes: this.bytes - bytes, height: this.deepest - this.ancestors.length });
    this.deepest = Math.max(this.deepest, deepest);
    return known;
  }

  private walk(value: object): Json {
    if (this.ancestors.includes(value)) this.refuse("a cycle");
    this.reach(1);
    this.ancestors.push(value);
    const wire = this.object(value);
    this.ancestors.pop();
    return wire;
  }

  private object(value: object): Json {
    if (Array.isArray(value)) return this.list(value);
    switch (builtInName(value)) {
      case "Date":
        return tagged("Date", this.encode((value as Date).toJSON()));
      case "Map":
        return tagged("Map", this.list([...(value as Map<unknown, unknown>)]));
      case "Set":
        return tagged("Set", this.list([...(value as Set<unknown>)]));
      case "Uint8Array":
        return tagged("Uint8Array", this.encode(toBase64(value as Uint8Array)));
    }
    if (!isPlain(value)) this.refuse(describeValue(value));
    const members: JsonObject = {};
    for (const [key, member] of Object.entries(value)) {
      this.bytes += key.length + 3;
      setOwn(members, key, this.at(key, member));
    }
    return Object.hasOwn(members, TAG) ? tagged("Object", Object.entries(members)) : members;
  }

  private list(values: unknown[]): Json[] {
    // Unlike a spread, this does not fill a sparse array, and unlike `slice` it makes a plain one.
    const members = ([] as unknown[]).concat(values);
    for (let index = 0; index < members.length; ) {
      members[index] = this.at(index, members[index]);
      if (typeof members[++index] !== "object" || this.cache === undefined) continue;
      const { end, bytes, height } = this.cache.replaceMeasured(members, index);
      this.count(bytes);
      this.reach(height);
      index = end;
    }
    return members as Json[];
  }

  private at(key: string | number, value: unknown): Json {
    this.keys.push(key);
    const wire = this.encode(value);
    this.keys.pop();
    return wire;
  }

  private refuse(what: string): never {
    throw new RunError(
      `${this.role}_invalid`,
      `${fieldPath(this.role, this.keys)} is ${what}, which cannot be stored. ` +
        "Use JSON values, Date, Map, Set, BigInt, Uint8Array or undefined.",
    );
  }
}

/** Copies a value into its wire form, or throws a {@link RunError} that names the part that has none. */
export function encodeValue(value: unknown, role: "input" | "output" = "output", cache?: EncodingCache): Encoded {
  const encoder = new Encoder(role, cache);
  return { wire: encoder.encode(value), bytes: encoder.bytes };
}

export const isPairs = (value: unknown): value is [Json, Json][] =>
  Array.isArray(value) && value.every((pair) => Array.isArray(pair) && pair.length === 2);

/** The inverse of {@link encodeValue}. An object that only looks tagged is kept as the data that it is. */
export function decodeValue(wire: Json): unknown {
  return typeof wire === "object" && wire !== null ? decodeLevel(wire, decodeValue) : wire;
}

export const isTagged = (wire: JsonObject): boolean => TAG in wire;

const isJsonScalar = (value: unknown): boolean =>
  typeof value === "number"
    ? Number.isFinite(value) && !Object.is(value, -0)
    : value === null || typeof value === "string" || typeof value === "boolean";

/** Whether JSON from outside is the wire form of itself, and so needs neither decoding nor encoding. */
export function isPlainJson(json: Json, depth = 1): boolean {
  if (typeof json !== "object" || json === null) return isJsonScalar(json);
  if (depth > limits.valueDepth) return false;
  if (Array.isArray(json)) return json.every((member) => isPlainJson(member, depth + 1));
  if (!isPlain(json) || isTagged(json)) return false;
  for (const key in json) if (!isPlainJson(json[key] as Json, depth + 1)) return false;
  return true;
}

/** Decodes the outermost level of an array or an object, and leaves its members to `decode`. */
export function decodeLevel(wire: Json[] | JsonObject, decode: (member: Json) => unknown): unknown {
  if (Array.isArray(wire)) return wire.map(decode);

  const { [TAG]: tag, value } = wire;
  if (tag === "undefined") return undefined;
  if (tag === "Date" && (typeof value === "string" || value === null)) return new Date(value ?? Number.NaN);
  if (tag === "Number" && typeof value === "string") return Number(value);
  if (tag === "BigInt" && typeof value === "string" && /^-?\d+$/.test(value)) return BigInt(value);
  if (tag === "Uint8Array" && typeof value === "string") return fromBase64(value);
  if (tag === "Set" && Array.isArray(value)) return new Set(value.map(decode));
  if (tag === "Map" && isPairs(value)) return new Map(value.map(([k, v]) => [decode(k), decode(v)]));

  const members: Record<string, unknown> = {};
  for (const [key, member] of tag === "Object" && isPairs(value) ? value : Object.entries(wire)) {
    setOwn(members, String(key), decode(member));
  }
  return members;
}

/** The wire form of an object whose members are already in wire form. */
export function wireObject(members: [string, Json][]): Json {
  return members.some(([key]) => key === TAG) ? tagged("Object", members) : Object.fromEntries(members);
}
