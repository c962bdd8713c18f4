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
  /** Gives `undefined` for a key that is not there. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** Atomic: a reader sees all of the bytes or none. Putting a key again renews its `modifiedAt`. */
  put(key: string, bytes: Uint8Array): Promise<void>;
  list(prefix: string): AsyncIterable<StoredObject>;
  delete(key: string): Promise<void>;
}
