import { setImmediate } from "node:timers/promises";

const LARGEST_BATCH = 500;

/** Sends entries in batches, one batch at a time, since Temporal takes only ten updates in flight for a workflow. */
export class Batcher<Entry, Result> {
  private readonly queue: { entry: Entry; resolve(result: Result): void; reject(error: unknown): void }[] = [];
  private sending = false;

  /** `send` returns a result for each entry. `onIdle` is called whenever nothing is left to send. */
  constructor(
    private readonly send: (entries: Entry[]) => Promise<Result[]>,
    private readonly onIdle?: () => void,
  ) {}

  add(entry: Entry): Promise<Result> {
    const result = new Promise<Result>((resolve, reject) => this.queue.push({ entry, resolve, reject }));
    if (!this.sending) void this.flush();
    return result;
  }

  private async flush(): Promise<void> {
    this.sending = true;
    while (this.queue.length > 0) {
      // Waits a tick, so that entries which arrive together share one batch.
      await setImmediate();
      const batch = this.queue.splice(0, LARGEST_BATCH);
      try {
        const results = await this.send(batch.map(({ entry }) => entry));
        for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.sending = false;
    this.onIdle?.();
  }
}
