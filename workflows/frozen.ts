// All the selectors that read a binding share one decoded value, so nothing in it can be changed. That also makes it
// safe to remember the wire form and the size of each of its parts. When a selector returns some of those parts, as a
// loop does that gathers rows, only what is new has to be encoded, and only what is new is decoded for the next reader.
//
// Plain JSON is its own wire form, so it is frozen where it is, and takes no memory twice. Bytes cannot be frozen, so
// each selector gets its own copy of them, and of the arrays and objects that lead to them.
import type { Json, JsonObject } from "../contracts/json.js";
import { decodeLevel, type EncodingCache, isTagged, type Measure, wireBytes } from "../contracts/values.js";

/** A class that extends this one adds its fields to the object that it is given. */
class Existing {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is how the fields reach the target
    return target;
  }
}

const HEIGHTS = 256;
/** A measure leaves out the brackets of the value itself. */
const OWN_BYTES = wireBytes([]);

/**
 * Ties a frozen value to its wire form, in private fields that no other code can see. A `WeakMap` would do the same, but
 * is many times slower with a million rows in it.
 */
class Frozen extends Existing {
  readonly #wire: Json;
  /** The measure in one number, or 0 until an encoder has taken it. */
  #measure = 0;

  constructor(value: object, wire: Json) {
    super(value);
    this.#wire = wire;
    Object.freeze(value);
  }

  static readonly cache: EncodingCache = {
    wireOf: (value) => (#wire in value ? value.#wire : undefined),
    measureOf(value) {
      const measure = (value as Frozen).#measure;
      return measure === 0 ? undefined : { bytes: Math.floor(measure / HEIGHTS), height: measure % HEIGHTS };
    },
    setMeasure(value, { bytes, height }: Measure) {
      (value as Frozen).#measure = bytes * HEIGHTS + height;
    },
    replaceMeasured(members, start) {
      let [end, bytes, height] = [start, 0, 0];
      for (; end < members.length; end++) {
        const member = members[end];
        if (typeof member !== "object" || member === null || !(#wire in member) || member.#measure === 0) break;
        const own = member.#measure % HEIGHTS;
        bytes += OWN_BYTES + (member.#measure - own) / HEIGHTS;
        if (own > height) height = own;
        if (member.#wire !== (member as object)) members[end] = member.#wire;
      }
      return { end, bytes, height };
    },
  };

  /** Returns the index of the first member, from `index` on, that is an array or an object and is not frozen yet. */
  static nextToFreeze(members: readonly Json[], index: number): number {
    for (; index < members.length; index++) {
      const member = members[index];
      if (typeof member === "object" && member !== null && !(#wire in member)) break;
    }
    return index;
  }
}

/** Ties a wire form that is not plain JSON to its frozen value. */
class Decoded extends Existing {
  readonly #value: object;

  constructor(wire: object, value: object) {
    super(wire);
    this.#value = value;
  }

  static of(wire: object): object | undefined {
    return #value in wire ? wire.#value : undefined;
  }
}

export const frozenEncodings: EncodingCache = Frozen.cache;

/** `Object.freeze` does not stop the methods of these built-ins, so a frozen one gets a prototype that does. */
function readOnly({ name, prototype }: { name: string; prototype: object }, changes: RegExp): [object, object] {
  const refuse = (): never => {
    throw new TypeError(`Cannot change a read only ${name}`);
  };
  const methods = Object.getOwnPropertyNames(prototype).filter((method) => changes.test(method));
  return [
    prototype,
    Object.create(prototype, Object.fromEntries(methods.map((method) => [method, { value: refuse }]))),
  ];
}

const readOnlyPrototypes = new Map([
  readOnly({ name: "Date", prototype: Date.prototype }, /^set/),
  readOnly(Map, /^(set|delete|clear|getOrInsert)/),
  readOnly(Set, /^(add|delete|clear)$/),
]);

/** The bytes that have been decoded, and all that holds some. */
const withBytes = new WeakSet<object>();

/** Whether a value that {@link decodeFrozen} has returned must go through {@link copyBytes} for each reader. */
export const holdsBytes = (value: unknown): value is object => withBytes.has(value as object);

function makeReadOnly<T extends object>(value: T): T {
  const prototype = readOnlyPrototypes.get(Object.getPrototypeOf(value));
  return prototype === undefined ? value : Object.setPrototypeOf(value, prototype);
}

/** Decodes a value so that it cannot be changed. The wire form may end up frozen too. */
export function decodeFrozen(wire: Json): unknown {
  if (typeof wire !== "object" || wire === null || frozenEncodings.wireOf(wire) !== undefined) return wire;
  const known = Decoded.of(wire);
  if (known !== undefined) return known;
  if (freezeMembers(wire)) return new Frozen(wire, wire);

  let bytes = false;
  const value = decodeLevel(wire, (member) => {
    const decoded = decodeFrozen(member);
    bytes ||= holdsBytes(decoded);
    return decoded;
  });
  if (typeof value !== "object" || value === null) return value;
  if (bytes || ArrayBuffer.isView(value)) withBytes.add(value);
  else new Frozen(makeReadOnly(value), wire);
  new Decoded(wire, value);
  return value;
}

/** Freezes the members of an array or an object, and returns true, if it is plain JSON throughout. */
function freezeMembers(wire: Json[] | JsonObject): boolean {
  if (Array.isArray(wire)) {
    for (let index = Frozen.nextToFreeze(wire, 0); index < wire.length; index = Frozen.nextToFreeze(wire, index + 1))
      if (decodeFrozen(wire[index] as Json) !== wire[index]) return false;
    return true;
  }
  if (isTagged(wire)) return false;
  for (const key in wire) if (decodeFrozen(wire[key] as Json) !== wire[key]) return false;
  return true;
}

/** Returns the value with new copies of the bytes in it. The parts that hold none are shared. */
export function copyBytes(value: unknown): unknown {
  if (!holdsBytes(value)) return value;
  if (ArrayBuffer.isView(value)) return (value as Uint8Array).slice();
  if (Array.isArray(value)) return value.map(copyBytes);
  if (value instanceof Set) return new Set([...value].map(copyBytes));
  if (value instanceof Map) return new Map([...value].map(([key, member]) => [copyBytes(key), copyBytes(member)]));
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, copyBytes(member)]));
}
