const REQUESTS_AT_ONCE = 16;

/** Maps a list with a function that asks the server, a few entries at a time. */
export async function inGroups<T, Result>(all: readonly T[], ask: (each: T) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (let start = 0; start < all.length; start += REQUESTS_AT_ONCE)
    results.push(...(await Promise.all(all.slice(start, start + REQUESTS_AT_ONCE).map(ask))));
  return results;
}
