interface Read<T> {
  version: string;
  value: Promise<T>;
  /** It stands for every later version. */
  final?: boolean;
}

/** Keeps the latest read under each key, for all who ask for the same version of it. A read that fails is not kept. */
export class SharedReads<T> {
  /** The one that was asked for last comes last. */
  private readonly reads = new Map<string, Read<T>>();

  constructor(
    private readonly capacity: number,
    private readonly isFinal: (value: T) => boolean = () => false,
  ) {}

  get(key: unknown[], version: unknown[], read: () => Promise<T>): Promise<T> {
    const { reads } = this;
    const name = JSON.stringify(key);
    const kept = reads.get(name);
    const entry = kept?.final || kept?.version === String(version) ? kept : this.begin(name, String(version), read());
    reads.delete(name);
    reads.set(name, entry);
    if (reads.size > this.capacity) reads.delete(reads.keys().next().value as string);
    return entry.value;
  }

  private begin(name: string, version: string, value: Promise<T>): Read<T> {
    const entry: Read<T> = { version, value };
    value.then(
      (read) => {
        entry.final = this.isFinal(read);
      },
      () => this.reads.get(name) === entry && this.reads.delete(name),
    );
    return entry;
  }
}
