const HASH_LENGTH = 64;
/** A value's JSON can be longer than the longest string. */
const CHUNK_BYTES = 1 << 20;

/**
 * Everything in `bytes` that could be a SHA-256 in hex. Knowing no format, it cannot miss a reference in one that
 * was added later.
 */
export function* hashesIn(bytes: Uint8Array): Iterable<string> {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let start = 0; start < buffer.length; start += CHUNK_BYTES) {
    const text = buffer.toString("latin1", start, start + CHUNK_BYTES + HASH_LENGTH - 1);
    for (const [digits] of text.matchAll(/[0-9a-f]{64,}/g)) {
      // What stands beside a hash can be hex too, as in "\u000a" or a length in protobuf. A long stretch of digits is
      // data, and only its ends are tried.
      const last = digits.length - HASH_LENGTH;
      for (let at = 0; at <= last; at = at === HASH_LENGTH ? Math.max(at + 1, last - HASH_LENGTH) : at + 1) {
        yield digits.slice(at, at + HASH_LENGTH);
      }
    }
  }
}
