/** A slot starts with the key of its entry, which is 0 while there is none, and the entry's length in bytes. */
const HEADER_BYTES = 8;

/** This holds a task token with the longest ids that Temporal allows. */
const SLOT_BYTES = 4_096;

/** Memory that nothing has touched costs nothing, so there can be slots to spare. */
export const slotMemory = (slots: number): SharedArrayBuffer => new SharedArrayBuffer(slots * SLOT_BYTES);

let lastKey = 0;

/** Returns a key that no other entry of this process has. */
export const newKey = (): number => (lastKey = (lastKey % 0x7fff_ffff) + 1);

/**
 * Small JSON entries in memory that two threads share. One thread writes them, which takes a microsecond and wakes
 * nobody. The other can read them at any time, even while the first is blocked.
 */
export class SharedSlots<Entry> {
  private readonly words: Int32Array;
  private readonly bytes: Buffer;
  private readonly free: number[] = [];
  private used = 0;

  constructor(memory: SharedArrayBuffer) {
    this.words = new Int32Array(memory);
    this.bytes = Buffer.from(memory);
  }

  /** Returns the function that removes the entry. An entry for which there is no room is left out. */
  add(entry: Entry): () => void {
    const json = JSON.stringify(entry);
    const isFull = this.free.length === 0 && this.used * SLOT_BYTES === this.bytes.length;
    if (isFull || Buffer.byteLength(json) > SLOT_BYTES - HEADER_BYTES) return () => {};
    const at = this.free.pop() ?? this.used++ * SLOT_BYTES;
    const key = newKey();
    this.words[at / 4 + 1] = this.bytes.write(json, at + HEADER_BYTES);
    Atomics.store(this.words, at / 4, key);
    return () => {
      if (Atomics.compareExchange(this.words, at / 4, key, 0) === key) this.free.push(at);
    };
  }

  /** Returns the entries, by a key that stays the same for as long as each is there. */
  read(): Map<number, Entry> {
    const entries = new Map<number, Entry>();
    // Slots are used in order, and one that has never been used has no length.
    for (let at = 0; at < this.bytes.length && this.words[at / 4 + 1] !== 0; at += SLOT_BYTES) {
      const key = Atomics.load(this.words, at / 4);
      if (key === 0) continue;
      const json = this.bytes.toString("utf8", at + HEADER_BYTES, at + HEADER_BYTES + (this.words[at / 4 + 1] ?? 0));
      // If the key has changed, the slot was written as it was read.
      if (Atomics.load(this.words, at / 4) === key) entries.set(key, JSON.parse(json));
    }
    return entries;
  }
}
