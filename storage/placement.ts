import type { Payload } from "@temporalio/common";
import { limits } from "../contracts/limits.js";

const KiB = 1024;

/** Below this a reference saves too little to be worth a write. */
export const SMALLEST_STORED_BYTES = KiB;
/** Temporal refuses a payload over 2 MiB, and a failure carries its message and stack trace beside its envelope. */
const INLINE_ENVELOPE_BYTES = 1_900 * KiB;
/** Temporal ends a run whose workflow task is over 4 MB, however small each payload in it is. */
const INLINE_TASK_BYTES = 1_024 * KiB;

const ENVELOPE_START = Buffer.from('{"schema":"agents-api/run-result/v1"');

export const sizeOf = (payload: Payload): number => payload.data?.length ?? 0;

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
  private readonly envelopes = new WeakSet<Payload>();
  private readonly inlineBytesOfTask = new WeakMap<object, number>();

  /** Temporal asks after the codecs have run, when an envelope can no longer be told by its bytes. */
  noteEncoding(plain: readonly Payload[], encoded: readonly Payload[]): void {
    for (const [index, payload] of encoded.entries()) {
      const source = plain[index];
      if (source && sizeOf(payload) >= SMALLEST_STORED_BYTES / 2 && isEnvelope(source)) this.envelopes.add(payload);
    }
  }

  isTooLarge(payload: Payload): boolean {
    return sizeOf(payload) > (this.envelopes.has(payload) ? INLINE_ENVELOPE_BYTES : limits.inlineBytes);
  }

  /** `task` is one object for all the payloads that Temporal will send together. */
  staysInline(payload: Payload, task: object = {}): boolean {
    if (this.isTooLarge(payload)) return false;
    if (this.envelopes.has(payload)) return true;
    const inlineBytes = (this.inlineBytesOfTask.get(task) ?? 0) + sizeOf(payload);
    if (inlineBytes > INLINE_TASK_BYTES) return false;
    this.inlineBytesOfTask.set(task, inlineBytes);
    return true;
  }
}
