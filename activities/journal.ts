import {
  type Followed,
  type FollowedEntry,
  type FollowedJournal,
  type FollowedTurn,
  followJournal,
  pathOfKey,
  pathsAround,
  readInheritedUndo,
} from "../contracts/follow.js";
import { type Lookup, readJournal, readPosition, type Sought, writeJournal } from "../contracts/journal.js";
import { isWithin } from "../contracts/paths.js";
import type { ChildUndo } from "../contracts/undo.js";
import { wireBytes } from "../contracts/values.js";
import { getJournal, hashInputs } from "../storage/journal.js";
import type { Storage } from "../storage/storage.js";
import { filterUndo } from "../storage/undo.js";
import { putValueIfLarge } from "../storage/values.js";
import { type Handler, handle } from "./handler.js";

interface Index {
  entries: Map<string, FollowedEntry>;
  keySeeds: Map<string, string>;
  turns: Map<string, FollowedTurn>;
  undo: ChildUndo[];
  /** The paths that have an entry, and all that is around them. It is made when a follower first asks. */
  reached?: Set<string>;
}

const matches = ({ inputs, former }: Sought, { hash }: FollowedEntry): boolean =>
  [inputs, former].some((each) => each !== undefined && hashInputs(each) === hash);

function follow(index: Index, sought: Sought): Followed {
  const { entries, keySeeds, turns } = index;
  const { step } = sought;
  index.reached ??= new Set([...entries.keys()].flatMap((key) => pathsAround(pathOfKey(key))));
  const entry = entries.get(step);
  const known = { turn: turns.get(step), reached: index.reached.has(step) || undefined };
  if (entry === undefined) return { ...known, keySeed: keySeeds.get(step) };
  return matches(sought, entry) ? { ...known, entry } : { ...known, other: entry.stopped ? "stopped" : "succeeded" };
}

/** A retry looks up step after step, so the journals that were last used stay in memory. */
const KEPT_JOURNALS = 4;

export function journalHandlers(): Handler[] {
  const indexes = new Map<string, Promise<Index>>();

  function indexOf(storage: Storage, hash: string): Promise<Index> {
    const index =
      indexes.get(hash) ??
      getJournal<FollowedJournal>(storage, hash).then(({ entries, keySeeds, turns = [], undo = [] }) => ({
        undo,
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
          const entry = { step, hash: hashInputs(inputs), output: await putValueIfLarge(storage, output), tolerated };
          // Only a step's own inputs are ever shown.
          if (inputs === null || tolerated || /#(?!stopped$)[^/]*$/.test(step)) return entry;
          return {
            ...entry,
            inputs: (await putValueIfLarge(storage, { wire: inputs, bytes: wireBytes(inputs) })).wire,
          };
        }),
      ),
    ),
    handle(readPosition, async (journal, { storage }) => (await getJournal(storage, journal)).position),
    handle(readJournal, async ({ journal, steps }, { storage }) => {
      const { entries, keySeeds, turns } = await indexOf(storage, journal);
      return steps.map((sought): Lookup => {
        const { step } = sought;
        const entry = entries.get(step);
        const turn = turns.get(step);
        if (entry === undefined) return { keySeed: keySeeds.get(step), turn };
        // A step whose inputs have changed gets a new idempotency key. Under the old one, a service would take it for a
        // repeat of the call that succeeded.
        return matches(sought, entry) ? { entry } : { turn };
      });
    }),
    handle(followJournal, async ({ journal, steps }, { storage }) => {
      const index = await indexOf(storage, journal);
      return steps.map((sought) => follow(index, sought));
    }),
    handle(readInheritedUndo, async ({ journal, under, except }, { storage }) => {
      const undone = new Set(except);
      const isWanted = (path: string): boolean =>
        under.some((each) => isWithin(path, each)) && !["", ...pathsAround(path)].some((each) => undone.has(each));
      return filterUndo(storage, (await indexOf(storage, journal)).undo, isWanted);
    }),
  ];
}
