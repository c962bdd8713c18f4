import { RunError } from "../contracts/errors.js";

export interface StoredObject {
  key: string;
  bytes: number;
  modifiedAt: Date;
}

/**
 * Where Perdure keeps what is too large for history. Every worker and client of a task queue must share one.
 * A key is made of `[a-z0-9._-]` segments joined by `/`, and never of users' text. A method that throws means
 * "unreachable for now".
 */
export interface Storage {
  /** Returns `undefined` for a key that is not there. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** Atomic: a reader sees all of the bytes or none. Putting a key again renews its `modifiedAt`. */
  put(key: string, bytes: Uint8Array): Promise<void>;
  list(prefix: string): AsyncIterable<StoredObject>;
  delete(key: string): Promise<void>;
}

/** Holds writes that are under way, and probes. What a crash leaves here is garbage. */
export const SCRATCH_AREA = "tmp";

export const isKey = (text: string): boolean => text.split("/").every((part) => /^(?!\.+$)[a-z0-9._-]+$/.test(part));

/** Returns the key back, or throws if it could name something outside the storage. */
export function checkKey(key: string): string {
  if (isKey(key)) return key;
  throw new RunError("storage_invalid", `${JSON.stringify(key)} is not a storage key: use [a-z0-9._-] joined by "/".`);
}

/** Temporal wraps what its storage driver or a codec throws. This finds the error that says what is wrong. */
export function storageErrorIn(error: unknown): RunError | undefined {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (RunError.is(cause) && /^(storage|encryption)_/.test(cause.code)) return cause;
  }
  return undefined;
}
