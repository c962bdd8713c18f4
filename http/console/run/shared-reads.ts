import { RecentMap } from "./recent-map.js";

interface Read<T> {
  version: string;
  value: Promise<T>;
  /** It stands for every later version. */
  final?: boolean;
}

/** Keeps the latest read under each key, for all who ask for the same version of it. A read that fails is not kept. */
export class SharedReads<T> {
  private readonly reads: RecentMap<Read<T>>;

  constructor(
    capacity: number,
    private readonly isFinal: (value: T) => boolean = () => false,
  ) {
    this.reads = new RecentMap(capacity);
  }

  get(key: unknown[], version: unknown[], read: () => Promise<T>): Promise<T> {
    const kept = this.reads.get(key);
    const entry = kept?.final || kept?.version === String(version) ? kept : this.begin(key, String(version), read());
    this.reads.set(key, entry);
    return entry.value;
  }

  private begin(key: unknown[], version: string, value: Promise<T>): Read<T> {
    const entry: Read<T> = { version, value };
    value.then(
      (read) => {
        entry.final = this.isFinal(read);
      },
      () => this.reads.get(key) === entry && this.reads.delete(key),
    );
    return entry;
  }
}
