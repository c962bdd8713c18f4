// Temporal's sandbox has no `Buffer`. Its `atob` and `btoa` take strings, not bytes, and `atob` throws on bad input.
import { toByteArray } from "base64-js";

export { fromByteArray as toBase64 } from "base64-js";

/** Decodes base64, and never throws. The library needs exact padding, which a run's input may lack. */
export function fromBase64(text: string): Uint8Array {
  const [digits = ""] = text.split("=", 1);
  return toByteArray(digits.padEnd(Math.ceil(digits.length / 4) * 4, "="));
}
