import { RunError } from "../contracts/errors.js";
import { defined, type Json } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { decodeValue, type Encoded, encodeValue, isPlainJson, wireBytes, wireObject } from "../contracts/values.js";
import { decodeFrozen, frozenEncodings } from "./frozen.js";

/**
 * The output of a step, or any other value in a scope. It is always a copy in wire form, so it is the same on both
 * hosts and after a restart. It is decoded when a selector first reads it, and loaded before that if it is in storage.
 */
export class Value {
  /** Set once the value is being stored, so that it is stored only once. */
  storing?: Promise<Encoded>;
  /** Set once the value is being loaded, so that it is loaded only once. */
  loading?: Promise<void>;
  private decoded?: { value: unknown };
  private resolved?: Json;

  constructor(readonly encoded: Encoded) {
    if (encoded.bytes > limits.valueBytes) {
      throw new RunError("limit_exceeded", `the output is over the limit of ${limits.valueBytes >> 20} MiB`);
    }
  }

  static of(value: unknown, role: "input" | "output" = "output"): Value {
    return new Value(encodeValue(value, role, frozenEncodings));
  }

  static ofWire(wire: Json): Value {
    return new Value({ wire, bytes: wireBytes(wire) });
  }

  /** Makes a value of a run's input, which any client may have written. */
  static ofInput(json: Json): Value {
    const bytes = isPlainJson(json) ? wireBytes(json) : Number.POSITIVE_INFINITY;
    return bytes <= limits.valueBytes ? new Value({ wire: json, bytes }) : Value.of(decodeValue(json), "input");
  }

  static list(values: readonly Value[]): Value {
    return Value.holding(values.map(wireOf), values);
  }

  /** Joins values that are each an array, and none itself a reference. */
  static concat(lists: readonly Value[]): Value {
    return Value.holding(lists.flatMap(wireOf), lists);
  }

  /** Makes an object of values and plain data. Like JSON, it leaves out a field that is `undefined`. */
  static record(fields: object): Value {
    const members = Object.entries(defined(fields));
    return Value.object(members.map(([key, field]) => [key, field instanceof Value ? field : Value.of(field)]));
  }

  static object(members: readonly (readonly [string, Value])[]): Value {
    const values = members.map(([, value]) => value);
    const keyBytes = members.reduce((sum, [key]) => sum + key.length + 3, 0);
    return Value.holding(wireObject(members.map(([key, value]) => [key, wireOf(value)])), values, keyBytes);
  }

  private static holding(wire: Json, parts: readonly Value[], extraBytes = 0): Value {
    const bytes = parts.reduce((sum, { encoded }) => sum + encoded.bytes, 3 + extraBytes);
    return new Value(parts.some(({ encoded }) => encoded.stored) ? { wire, bytes, stored: true } : { wire, bytes });
  }

  get readable(): boolean {
    return this.resolved !== undefined || !this.encoded.stored;
  }

  /** The value itself, frozen, since all its readers share it. It must be {@link readable}. */
  read(): unknown {
    this.decoded ??= { value: decodeFrozen(this.whole) };
    return this.decoded.value;
  }

  /** A copy that its reader may change. */
  copy(): unknown {
    return decodeValue(this.whole);
  }

  private get whole(): Json {
    return this.resolved === undefined ? this.encoded.wire : this.resolved;
  }

  /** Makes a stored value readable, given its wire form with the references resolved. */
  fill(resolved: Json): void {
    this.resolved = resolved;
  }
}

const wireOf = (value: Value): Json => value.encoded.wire;
