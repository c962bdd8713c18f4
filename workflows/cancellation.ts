import { Cancelled } from "../contracts/errors.js";

/** The interpreter's own cancellation token, so that it needs neither Temporal's scopes nor Node's signals. */
export class CancellationToken {
  cancelled = false;
  private readonly listeners = new Set<() => void>();

  cancel(): void {
    if (this.cancelled) return;
    this.cancelled = true;
    for (const listener of this.listeners) listener();
    this.listeners.clear();
  }

  throwIfCancelled(): void {
    if (this.cancelled) throw new Cancelled();
  }

  /** Calls `listener` on cancellation, or at once if that has happened. Returns the function that stops listening. */
  onCancel(listener: () => void): () => void {
    if (this.cancelled) listener();
    else this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Runs `work` under a token that this one cancels, and that is cancelled anyway once `work` has ended. */
  async within<T>(work: (inner: CancellationToken) => Promise<T>): Promise<T> {
    const inner = new CancellationToken();
    const unlink = this.onCancel(() => inner.cancel());
    try {
      return await work(inner);
    } finally {
      unlink();
      inner.cancel();
    }
  }

  /** Waits for what `start` settles, or throws `Cancelled`. */
  wait<T>(start: (resolve: (value: T) => void, reject: (error: unknown) => void) => void): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const unlink = this.onCancel(() => reject(new Cancelled()));
      const settling =
        <V>(settle: (value: V) => void) =>
        (value: V): void => {
          unlink();
          settle(value);
        };
      if (!this.cancelled) start(settling(resolve), settling(reject));
    });
  }
}
