import type { Payload } from "@temporalio/common";
import { ENVELOPE_SCHEMA } from "../contracts/envelope.js";
import { limits } from "../contracts/limits.js";

/** Temporal refuses a payload over 2 MiB. This leaves room for the message and the stack that a failure adds. */
const INLINE_ENVELOPE_BYTES = 1_900 * 1024;

const ENVELOPE_START = Buffer.from(`{"schema":"${ENVELOPE_SCHEMA}"`);

const sizeOf = (payload: Payload): number => payload.data?.length ?? 0;

/**
 * Whether this is a run's envelope, which stays in history for the Web UI. A child's result starts with the same bytes,
 * but has an `outcome`, and only its parent reads it.
 */
function isInlineEnvelope({ data }: Payload): boolean {
  if (!data || data.length > INLINE_ENVELOPE_BYTES) return false;
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  if (!ENVELOPE_START.equals(bytes.subarray(0, ENVELOPE_START.length))) return false;
  // The search usually spares a parse. A match may be a user's own `outcome`, deeper in, so the parse decides.
  if (!bytes.includes(',"outcome":')) return true;
  try {
    return !Object.hasOwn(JSON.parse(bytes.toString()), "outcome");
  } catch {
    return false;
  }
}

/**
 * Decides which payloads stay in history, and which go to storage. History keeps up to 32 KiB; only 2 KiB from a local
 * activity, since hundreds share one workflow task; and up to 1,900 KiB of a run's envelope.
 */
export class Placement {
  /** The size limits of the payloads to which the usual limit does not apply. */
  private readonly inlineBytes = new WeakMap<Payload, number>();

  /**
   * Records a payload's limit as it is encoded. Temporal asks where to put it only after the codecs have run, when its
   * bytes may be encrypted and the activity that made it is no longer known.
   */
  noteEncoding(plain: readonly Payload[], encoded: readonly Payload[], inLocalActivity: boolean): void {
    for (const [index, payload] of encoded.entries()) {
      const source = plain[index];
      if (inLocalActivity) this.inlineBytes.set(payload, limits.inlineLocalBytes);
      else if (source && sizeOf(payload) > limits.inlineBytes && isInlineEnvelope(source))
        this.inlineBytes.set(payload, INLINE_ENVELOPE_BYTES);
    }
  }

  belongsInStorage(payload: Payload): boolean {
    return sizeOf(payload) > (this.inlineBytes.get(payload) ?? limits.inlineBytes);
  }
}
