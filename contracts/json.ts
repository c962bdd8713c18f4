export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Assigns an own property, even one named `__proto__`, which plain assignment would take for the prototype. */
export function setOwn<T>(target: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A copy without the keys whose value is `undefined`, as JSON would carry it. */
export function defined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}

/** JSON with every object's keys sorted, so that equal values give equal text. */
export function canonicalJson(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, member]) => `${JSON.stringify(key)}:${canonicalJson(member)}`);
  return `{${members.join(",")}}`;
}

/**
 * `JSON.stringify` for a request to another program. JSON can escape half of a surrogate pair, but many parsers refuse
 * the whole text if it does, as the providers of models do. So that half becomes U+FFFD, as it would in UTF-8.
 */
export function wellFormedJson(value: unknown): string {
  // Only such a half is written as `\ud…`. An escaped backslash is matched too, so that it cannot begin an escape.
  return JSON.stringify(value)?.replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd"));
}

/** Returns plain data as {@link wellFormedJson} would send it, for a library that does the writing. */
export const wellFormed = <T extends object>(data: T): T => JSON.parse(wellFormedJson(data));
