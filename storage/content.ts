import { createHash } from "node:crypto";
import { RunError } from "../contracts/errors.js";
import type { Storage } from "./storage.js";

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Stores bytes under `<area>/<their SHA-256>`, and returns that hash. */
export async function putContent(storage: Storage, area: string, bytes: Uint8Array): Promise<string> {
  const hash = sha256(bytes);
  await storage.put(`${area}/${hash}`, bytes);
  return hash;
}

/** Returns exactly the bytes that were stored, or throws `storage_missing` or `storage_damaged`. */
export async function getContent(storage: Storage, area: string, hash: string): Promise<Buffer> {
  const key = `${area}/${hash}`;
  const bytes = /^[0-9a-f]{64}$/.test(hash) ? await storage.get(key) : undefined;
  if (bytes === undefined) {
    throw new RunError(
      "storage_missing",
      `${key} is not in storage. Every worker and client must use the same storage: check PERDURE_HOME, or ` +
        "`storage` in perdure.config.ts.",
    );
  }
  if (sha256(bytes) !== hash) {
    throw new RunError("storage_damaged", `${key} does not match its hash. Restore it from a backup.`);
  }
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

const HASH_LENGTH = 64;
/** Bytes are scanned in chunks, since a value's JSON can exceed the longest string that V8 allows. */
const CHUNK_BYTES = 1 << 20;

/**
 * Yields everything in `bytes` that could be a SHA-256 in hex. It assumes no format, so it cannot miss a reference in a
 * format that is added later.
 */
export function* hashesIn(bytes: Uint8Array): Iterable<string> {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let start = 0; start < buffer.length; start += CHUNK_BYTES) {
    const text = buffer.toString("latin1", start, start + CHUNK_BYTES + HASH_LENGTH - 1);
    for (const [digits] of text.matchAll(/[0-9a-f]{64,}/g)) {
      // The bytes beside a hash can be hex digits too, as in "\u000a" or a length in protobuf, so each offset is tried.
      // A long run of digits is data, and only its ends are tried.
      const last = digits.length - HASH_LENGTH;
      for (let at = 0; at <= last; at = at === HASH_LENGTH ? Math.max(at + 1, last - HASH_LENGTH) : at + 1) {
        yield digits.slice(at, at + HASH_LENGTH);
      }
    }
  }
}
