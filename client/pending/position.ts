import type { PendingGate } from "../../contracts/gates.js";
import { bytesOf, cursorOf, type IndexedRoot, invalidCursor } from "../find-roots.js";

/** Sorts after every gate's key, which begins with a year. */
export const PAST_ALL_GATES = "~";

/** Orders a run's gates, oldest first. */
export const gateKey = ({ since, step }: PendingGate): string => `${since} ${step}`;

/**
 * How far the inbox has been read. Between two pages, people answer gates and runs start and end, so an offset would
 * skip or repeat gates. This holds the sort key of the last gate instead.
 */
export class InboxPosition {
  private constructor(
    /** Every run that started later than this millisecond has been read. */
    private startedAt?: number,
    /** For each run that started in that millisecond, the key of its last gate that was returned. */
    private keys = new Map<string, string>(),
  ) {}

  static from(cursor: string | undefined): InboxPosition {
    if (cursor === undefined) return new InboxPosition();
    try {
      const { v, startedAt, keys } = JSON.parse(bytesOf(cursor).toString());
      const position = new InboxPosition(new Date(startedAt).getTime(), new Map(keys));
      if (v === 1 && position.toCursor() === cursor) return position;
    } catch {
      // Refused below, like any other text that is no cursor.
    }
    throw invalidCursor();
  }

  toCursor(): string {
    const fields = { v: 1, startedAt: new Date(this.startedAt ?? 0).toISOString(), keys: [...this.keys] };
    return cursorOf(Buffer.from(JSON.stringify(fields)));
  }

  /** Leaves out of a list query the runs that have been read. The index keeps finer times than milliseconds. */
  conditions(): string[] {
    return this.startedAt === undefined ? [] : [`StartTime < '${new Date(this.startedAt + 1).toISOString()}'`];
  }

  /** Returns the key of this run's last gate that was returned. Gates with a greater key are still to come. */
  keyIn({ runId }: IndexedRoot): string {
    return this.keys.get(runId) ?? "";
  }

  advance({ runId, startedAt }: IndexedRoot, key: string): void {
    if (Date.parse(startedAt) !== this.startedAt) this.keys.clear();
    this.startedAt = Date.parse(startedAt);
    this.keys.set(runId, key);
  }
}
