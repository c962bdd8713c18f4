const utf8Width = (codePoint: number): number =>
  codePoint < 0x80 ? 1 : codePoint < 0x800 ? 2 : codePoint < 0x10000 ? 3 : 4;

export function byteLength(text: string): number {
  let bytes = 0;
  for (const character of text) bytes += utf8Width(character.codePointAt(0) ?? 0);
  return bytes;
}

/**
 * Cuts text to at most `maxBytes` of UTF-8, between characters, and ends it with "…" if anything was cut. Half of a
 * surrogate pair, which UTF-8 cannot hold, becomes U+FFFD.
 */
export function clip(given: string, maxBytes: number): string {
  const text = given.toWellFormed();
  if (text.length * 3 <= maxBytes) return text;
  let bytes = 0;
  let kept = 0;
  for (const character of text) {
    bytes += utf8Width(character.codePointAt(0) ?? 0);
    if (bytes > maxBytes) return `${text.slice(0, kept)}…`;
    if (bytes <= maxBytes - 3) kept += character.length;
  }
  return text;
}

/** Like `text.slice`, but a bound in the middle of a surrogate pair moves back, so that adjacent slices still join. */
export function sliceText(text: string, start: number, end = text.length): string {
  const between = (bound: number): number => {
    const index = bound < 0 ? Math.max(0, text.length + bound) : bound;
    return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
  };
  return text.slice(between(start), between(end));
}

/** Names a value in an error message: `the string "false"`, `an array`, `null`. */
export function describeValue(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return "an array";
  if (typeof value === "string") return `the string ${JSON.stringify(clip(value, 60))}`;
  if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
  if (typeof value !== "object") return `the ${typeof value} ${String(value)}`;
  const name = Object.getPrototypeOf(value)?.constructor?.name;
  return typeof name === "string" && name !== "Object" ? `an instance of ${name || "a class"}` : "an object";
}

/** Lists the valid choices in an error message. */
export function listChoices(choices: Iterable<string>, most = 30, separator = ", "): string {
  const all = [...choices];
  if (all.length === 0) return "none";
  return all.slice(0, most).join(separator) + (all.length > most ? ` and ${all.length - most} more` : "");
}

/** A 64-bit digest in hex, for names and ids. The sandbox has no `crypto`, and these need not resist an attacker. */
export function digest(text: string): string {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ low ^ (high >>> 15), 0x85ebca6b);
  }
  return [high, low].map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}

const KEY_BYTES = 1_000;

/** Says what is wrong with a name by which runs share something, such as a thread's, if anything is. */
export function keyProblem(what: string, key: unknown): string | undefined {
  if (typeof key === "string" && key !== "" && byteLength(key) <= KEY_BYTES) return undefined;
  return `${what} must be a string of 1 to ${KEY_BYTES} bytes, not ${describeValue(key)}`;
}
