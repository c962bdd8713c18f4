import { RunError } from "../../contracts/errors.js";

const DEFAULT_MAX_BYTES = 16 * 1024 * 1024;

/** Reads a stream to its end. It throws beyond `maxBytes`, since a truncated answer must not pass for a whole one. */
export async function readBounded(
  what: string,
  stream: AsyncIterable<Uint8Array>,
  maxBytes = DEFAULT_MAX_BYTES,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes > maxBytes) {
      throw new RunError("limit_exceeded", `${what} gave over ${maxBytes} bytes. Raise the driver's maxBytes.`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
