// A fan-out's items are in a tree of shards. A shard's id ends with its range, and its envelope has its counts, so a few
// items are found among millions by reading a few workflows.
import type { ItemCounts, Ref } from "../../../contracts/envelope.js";
import { parseShard } from "../../../contracts/paths.js";
import { itemIndex } from "./view.js";
import type { Execution } from "./workflow-reader.js";

/** Returns `undefined` for a child that cannot be read now. */
export type ReadChild = (ref: Ref, whole: boolean) => Promise<Execution | undefined>;

export interface ItemSearch {
  /** The fan-out's path. */
  path: string;
  /** The first and the last index to consider. */
  from: number;
  to: number;
  failedOnly: boolean;
  most: number;
  /** Whether workers are asked for the records that history leaves out. */
  whole: boolean;
}

export interface FoundItem {
  index: number;
  shard: Execution;
}

const SHARDS_AT_ONCE = 8;

/** A long id has been shortened, and has lost its range. */
function mayHold({ id = "" }: Ref, { from, to }: ItemSearch): boolean {
  const { first = 0, last = Number.POSITIVE_INFINITY } = parseShard(id) ?? {};
  return first <= to && last >= from;
}

export const shardsOf = ({ envelope }: Execution, path: string): Ref[] =>
  envelope.child_run_refs.filter(({ id, label }) => label === path && !id?.endsWith("~undo"));

/** An item has failed if its record or one of its own steps has. A step further down may have been caught. */
function indexesIn({ envelope }: Execution, { path, from, to, failedOnly }: ItemSearch): number[] {
  const indexes = envelope.steps.flatMap(({ id, status }) => {
    const index = itemIndex(id, path);
    if (index === undefined || index < from || index > to) return [];
    return !failedOnly || (status === "failed" && id.slice(path.length).split("/").length <= 2) ? [index] : [];
  });
  return [...new Set(indexes)].sort((a, b) => a - b);
}

/** Yields, in order, the shards below this workflow that may have an item that is looked for. */
async function* shardsBelow(read: ReadChild, parent: Execution, search: ItemSearch): AsyncGenerator<Execution> {
  const refs = shardsOf(parent, search.path).filter((ref) => mayHold(ref, search));
  while (refs.length > 0) {
    const group = refs.splice(0, SHARDS_AT_ONCE);
    for (const [position, shard] of (await Promise.all(group.map((ref) => read(ref, false)))).entries()) {
      const counts = shard?.envelope.metadata.items as ItemCounts | undefined;
      if (shard === undefined || (search.failedOnly && !counts?.failed)) continue;
      const whole = search.whole ? await read(group[position] as Ref, true) : undefined;
      yield whole ?? shard;
      yield* shardsBelow(read, whole ?? shard, search);
    }
  }
}

/** Returns the first items that match, of those that their shards still have a record of. */
export async function findItems(read: ReadChild, holder: Execution, search: ItemSearch): Promise<FoundItem[]> {
  const found: FoundItem[] = [];
  let fruitless = 0;
  for await (const shard of shardsBelow(read, holder, search)) {
    const indexes = indexesIn(shard, search);
    found.push(...indexes.map((index) => ({ index, shard })));
    // On an earlier release's bundle, an item whose body has thrown has no record, and there may be a million of those.
    if (indexes.length === 0 && shardsOf(shard, search.path).length === 0) fruitless++;
    if (found.length >= search.most || fruitless > search.most) break;
  }
  return found.slice(0, search.most);
}
