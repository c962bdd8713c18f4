// The sandbox has neither Buffer nor btoa.
const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const codes = Uint8Array.from(alphabet, (character) => character.charCodeAt(0));
const PAD = "=".charCodeAt(0);
const CHUNK = 3 * 4096;

export function toBase64(bytes: Uint8Array): string {
  const chunks: string[] = [];
  for (let start = 0; start < bytes.length; start += CHUNK) {
    const out: number[] = [];
    for (let i = start; i < Math.min(start + CHUNK, bytes.length); i += 3) {
      const bits = ((bytes[i] ?? 0) << 16) | ((bytes[i + 1] ?? 0) << 8) | (bytes[i + 2] ?? 0);
      for (let k = 0; k < 4; k++) out.push(i + k > bytes.length ? PAD : (codes[(bits >> (18 - 6 * k)) & 63] ?? PAD));
    }
    chunks.push(String.fromCharCode(...out));
  }
  return chunks.join("");
}

export function fromBase64(text: string): Uint8Array {
  const sextets = new Uint8Array(128);
  for (const [sextet, code] of codes.entries()) sextets[code] = sextet;
  const length = text.length - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0);
  const bytes = new Uint8Array(Math.floor((length * 3) / 4));
  for (let i = 0, out = 0; i < length; i += 4) {
    let bits = 0;
    for (let k = 0; k < 4; k++) bits = (bits << 6) | (sextets[text.charCodeAt(i + k)] ?? 0);
    for (let k = 0; k < 3 && out < bytes.length; k++) bytes[out++] = bits >> (16 - 8 * k);
  }
  return bytes;
}
