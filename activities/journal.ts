import {
  type BegunTurn,
  type JournalEntry,
  type Lookup,
  readJournal,
  readPosition,
  writeJournal,
} from "../contracts/journal.js";
import { getJournal, hashInputs } from "../storage/journal.js";
import type { Storage } from "../storage/storage.js";
import { putValueIfLarge } from "../storage/values.js";
import { type Handler, handle } from "./handler.js";

interface Index {
  entries: Map<string, JournalEntry>;
  keySeeds: Map<string, string>;
  turns: Map<string, BegunTurn>;
}

/** A retry looks up step after step, so the journals that were last used stay in memory. */
const KEPT_JOURNALS = 4;

export function journalHandlers(): Handler[] {
  const indexes = new Map<string, Promise<Index>>();

  function indexOf(storage: Storage, hash: string): Promise<Index> {
    const index =
      indexes.get(hash) ??
      getJournal(storage, hash).then(({ entries, keySeeds, turns = [] }) => ({
        entries: new Map(entries.map((entry) => [entry.step, entry])),
        keySeeds: new Map(keySeeds),
        turns: new Map(turns.map((begun) => [begun.turn, begun])),
      }));
    indexes.delete(hash);
    indexes.set(hash, index);
    index.catch(() => indexes.delete(hash));
    for (const oldest of [...indexes.keys()].slice(0, -KEPT_JOURNALS)) indexes.delete(oldest);
    return index;
  }

  return [
    handle(writeJournal, (notes, { storage }) =>
      Promise.all(
        notes.map(async (note) => {
          if (!("step" in note)) return note;
          const { step, inputs, output, tolerated } = note;
          return { step, hash: hashInputs(inputs), output: await putValueIfLarge(storage, output), tolerated };
        }),
      ),
    ),
    handle(readPosition, async (journal, { storage }) => (await getJournal(storage, journal)).position),
    handle(readJournal, async ({ journal, steps }, { storage }) => {
      const { entries, keySeeds, turns } = await indexOf(storage, journal);
      return steps.map(({ step, inputs, former }): Lookup => {
        const entry = entries.get(step);
        const turn = turns.get(step);
        if (entry === undefined) return { keySeed: keySeeds.get(step), turn };
        // A step whose inputs have changed gets a new idempotency key. Under the old one, a service would take it for a
        // repeat of the call that succeeded.
        return [inputs, former].some((each) => each !== undefined && hashInputs(each) === entry.hash)
          ? { entry }
          : { turn };
      });
    }),
  ];
}
