import { nonCancellable, type RunContext } from "../context.js";
import type { Execution } from "./execution.js";

/** Collects the entries that are added before the workflow next waits, and sends them in one call. */
export class Coalescer<Entry, Result> {
  private open?: { entries: Entry[]; sent: Promise<Result> };

  constructor(
    private readonly execution: Execution,
    private readonly send: (ctx: RunContext, entries: Entry[]) => Promise<Result>,
  ) {}

  add(ctx: RunContext, entry: Entry): { index: number; sent: Promise<Result> } {
    if (this.open === undefined) {
      const entries: Entry[] = [];
      const sent = this.execution.busyWith(this.execution.host.settled()).then(() => {
        this.open = undefined;
        return this.send(nonCancellable(ctx), entries);
      });
      this.open = { entries, sent };
    }
    return { index: this.open.entries.push(entry) - 1, sent: this.open.sent };
  }
}
