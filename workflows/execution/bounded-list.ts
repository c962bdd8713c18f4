import type { Json } from "../../contracts/json.js";
import { wireBytes } from "../../contracts/values.js";

/** Some of a list's entries, and how many others it has had. */
export interface Excerpt<T> {
  entries: T[];
  omitted: number;
}

/** A list that keeps its first and its latest entries, and counts those between that it has let go. */
export class BoundedList<T extends object> {
  private readonly entries: T[] = [];
  private total = 0;

  constructor(private readonly most: number) {}

  push(entry: T): void {
    this.total++;
    if (this.entries.push(entry) > this.most) this.entries.splice(this.most >> 1, 1);
  }

  /** Whether any of the entries that it still has passes the test. */
  some(test: (entry: T) => boolean): boolean {
    return this.entries.some(test);
  }

  /** Takes over another list's entries, and its count of those that it left out. */
  adopt(entries: readonly T[], omitted = 0): void {
    for (const entry of entries) this.push(entry);
    this.total += omitted;
  }

  /** As many entries as fit in `bytes`, taken from both ends, the latest first. */
  project(bytes = Number.POSITIVE_INFINITY): Excerpt<T> {
    const { entries } = this;
    let [head, tail] = [0, entries.length];
    for (let room = bytes, turn = 0; head < tail; turn++) {
      room -= wireBytes(entries[turn % 2 === 0 ? tail - 1 : head] as Json);
      if (room < 0) break;
      if (turn % 2 === 0) tail--;
      else head++;
    }
    const kept = [...entries.slice(0, head), ...entries.slice(tail)];
    return { entries: kept, omitted: this.total - kept.length };
  }
}
