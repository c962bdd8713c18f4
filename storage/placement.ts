import type { Payload } from "@temporalio/common";
import { limits } from "../contracts/limits.js";

/** Temporal refuses a payload over 2 MiB, and a failure carries its message and stack trace beside its envelope. */
const INLINE_ENVELOPE_BYTES = 1_900 * 1024;

const ENVELOPE_START = Buffer.from('{"schema":"agents-api/run-result/v1"');

const sizeOf = (payload: Payload): number => payload.data?.length ?? 0;

/** An envelope that people read. A child's result starts alike, but has an `outcome`, and is for its parent alone. */
function isEnvelope({ data }: Payload): boolean {
  if (!data || data.length > INLINE_ENVELOPE_BYTES) return false;
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  if (!ENVELOPE_START.equals(bytes.subarray(0, ENVELOPE_START.length))) return false;
  if (!bytes.includes(',"outcome":')) return true;
  try {
    return !Object.hasOwn(JSON.parse(bytes.toString()), "outcome");
  } catch {
    return false;
  }
}

/** Decides which payloads stay in history, and which go to storage. */
export class Placement {
  /** For the payloads to which the usual limit does not apply. */
  private readonly inlineBytes = new WeakMap<Payload, number>();

  /** Temporal asks after the codecs have run, when a payload can no longer be told by its bytes or by its maker. */
  noteEncoding(plain: readonly Payload[], encoded: readonly Payload[], inLocalActivity: boolean): void {
    for (const [index, payload] of encoded.entries()) {
      const source = plain[index];
      if (inLocalActivity) this.inlineBytes.set(payload, limits.inlineLocalBytes);
      else if (source && sizeOf(payload) > limits.inlineBytes && isEnvelope(source))
        this.inlineBytes.set(payload, INLINE_ENVELOPE_BYTES);
    }
  }

  belongsInStorage(payload: Payload): boolean {
    return sizeOf(payload) > (this.inlineBytes.get(payload) ?? limits.inlineBytes);
  }
}
