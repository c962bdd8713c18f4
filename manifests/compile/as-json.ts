import { toBase64 } from "../../contracts/base64.js";
import type { Json, JsonObject } from "../../contracts/json.js";

/**
 * Returns a value as JSON Schema and expressions see it: a `Date` is its ISO 8601 text, a `Set` an array, a `Map` an
 * object and bytes are Base64. Objects have no prototype, so that nothing inherited is taken for a field.
 */
export function asJson(value: unknown): Json {
  if (typeof value === "bigint") return Number(value);
  if (typeof value !== "object" || value === null) return (value ?? null) as Json;
  // The tag tells the class, since `instanceof` fails between the sandbox and Node.
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag === "Date") return (value as Date).toJSON();
  if (tag === "Uint8Array") return toBase64(value as Uint8Array);
  if (tag === "Array" || tag === "Set") return Array.from(value as Iterable<unknown>, asJson);

  const object: JsonObject = Object.create(null);
  for (const [key, member] of tag === "Map" ? (value as Map<unknown, unknown>) : Object.entries(value)) {
    if (member !== undefined) object[String(key)] = asJson(member);
  }
  return object;
}
