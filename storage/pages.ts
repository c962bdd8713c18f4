// A list that only grows is stored as pages, each of which is written once and named by its hash. The last page stands
// for the whole list, so an append is one write, and lists that begin alike share their pages.
//
// A page links to at most 13 earlier ones, as in a skip list: to the last few, and to ever fewer of the older ones. A
// reader therefore fetches pages side by side, and has a thousand of them after some twenty round trips. Links are bare
// hashes, which `perdure gc` follows. They are not references, since each of those would stand for a list of its own.

import { isRecord, type Json } from "../contracts/json.js";

export type Page = {
  $perdure: "page";
  /** How many pages, and how many items, come before it. */
  index: number;
  offset: number;
  /** The index of the first page that is still in use. The earlier ones are read only for the whole list. */
  start: number;
  /** The hashes of some earlier pages, by their indexes. */
  links: Record<number, string>;
  items: Json[];
};

export type StoredPage = Page & { hash: string };

const FAN_OUT = 4;
const STRIDES = [1, FAN_OUT, FAN_OUT ** 2, FAN_OUT ** 3];

/** How many pages are fetched at once. */
const BATCH = 64;

export const isPage = (stored: Json): stored is Page => isRecord(stored) && stored.$perdure === "page";

/** Returns the page that follows `last`, or the first of a list. */
export function nextPage(last: StoredPage | undefined, items: Json[]): Page {
  if (last === undefined) return { $perdure: "page", index: 0, offset: 0, start: 0, links: {}, items };
  const { index, offset, start, hash } = last;
  const isLinked = (earlier: number): boolean =>
    STRIDES.some((stride) => earlier % stride === 0 && earlier >= index - (index % (stride * FAN_OUT)));
  const links = Object.entries({ ...last.links, [index]: hash }).filter(([earlier]) => isLinked(Number(earlier)));
  return {
    $perdure: "page",
    index: index + 1,
    offset: offset + last.items.length,
    start,
    links: Object.fromEntries(links),
    items,
  };
}

/** Returns the pages from the index `from` up to `last`, in order. */
export async function readPages(
  last: StoredPage,
  from: number,
  get: (hash: string) => Promise<Json>,
): Promise<StoredPage[]> {
  const pages: StoredPage[] = [];
  const found = new Set<string>();
  const unread: string[] = [];
  for (let batch = [last]; batch.length > 0; ) {
    for (const page of batch) {
      pages[page.index - from] = page;
      for (const [index, hash] of Object.entries(page.links)) {
        if (Number(index) >= from && !found.has(hash)) unread.push(hash);
        found.add(hash);
      }
    }
    batch = await Promise.all(unread.splice(0, BATCH).map(async (hash) => ({ ...((await get(hash)) as Page), hash })));
  }
  return pages;
}
