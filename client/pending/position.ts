import { RunError } from "../../contracts/errors.js";
import type { PendingGate } from "../../contracts/gates.js";
import { digest } from "../../contracts/text.js";
import type { IndexedRoot } from "../find-roots.js";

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
    const [body = ""] = cursor.split(".");
    try {
      const { v, startedAt, keys } = JSON.parse(Buffer.from(body, "base64url").toString());
      const position = new InboxPosition(new Date(startedAt).getTime(), new Map(keys));
      if (v === 1 && position.toCursor() === cursor) return position;
    } catch {
      // Refused below, like any other text that is no cursor.
    }
    throw new RunError("input_invalid", "the cursor is not one that an earlier page gave");
  }

  toCursor(): string {
    const fields = { v: 1, startedAt: new Date(this.startedAt ?? 0).toISOString(), keys: [...this.keys] };
    const body = Buffer.from(JSON.stringify(fields)).toString("base64url");
    return `${body}.${digest(body).slice(0, 8)}`;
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
