/** A map that keeps only the entries that were set last. A key is a list of what JSON can hold. */
export class RecentMap<T> {
  private readonly entries = new Map<string, T>();

  constructor(private readonly capacity: number) {}

  get(key: unknown[]): T | undefined {
    return this.entries.get(JSON.stringify(key));
  }

  set(key: unknown[], value: T): void {
    const { entries } = this;
    this.delete(key);
    entries.set(JSON.stringify(key), value);
    if (entries.size > this.capacity) entries.delete(entries.keys().next().value as string);
  }

  delete(key: unknown[]): void {
    this.entries.delete(JSON.stringify(key));
  }
}
