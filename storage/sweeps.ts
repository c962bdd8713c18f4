// `perdure gc` lists an object as old and then deletes it, and a worker may store the same content again in between.
// Storage cannot delete on a condition, so the two sides cooperate, and neither ever waits for the other:
//
// - The collector announces its sweep in `sweeps/`, lists, deletes, and withdraws the announcement.
// - A writer puts its object, and then looks for announcements. A sweep that is announced later lists the object as
//   young. For one that is under way, the writer leaves a copy in `spares/`, which no sweep deletes. One that has ended
//   has done all its deleting, so the writer checks that the object is there, and puts it again if it is not.
// - A reader that misses an object looks for a spare. Once a sweep has ended, the collector puts its spares back.
import { randomUUID } from "node:crypto";
import { CACHE_AREA } from "./cache-entry.js";
import type { Storage } from "./storage.js";

export const SWEEPS_AREA = "sweeps";
const SPARES_AREA = "spares";

/** An announcement that is this old was left by a collector that died. A live one stops deleting in half the time. */
const ABANDONED_MS = 86_400_000;

/** Only these keys are both deleted by a sweep and written again. */
const isSweepable = (key: string): boolean => /^[^/]+\/[0-9a-f]{64}$/.test(key);

const sparePrefix = (key: string): string => `${SPARES_AREA}/${key}.`;

/** Returns the key of which this is a spare, and the sweep that it was left for. */
export function parseSpareKey(spare: string): { key: string; sweep: string } | undefined {
  const [, area, key = "", sweep = ""] = /^(\w+)\/(.+)\.([0-9a-f-]{36})$/.exec(spare) ?? [];
  return area === SPARES_AREA && isSweepable(key) ? { key, sweep } : undefined;
}

async function findSweeps(storage: Storage): Promise<{ live: string[]; abandoned: string[] }> {
  const sweeps = { live: [] as string[], abandoned: [] as string[] };
  for await (const { key, modifiedAt } of storage.list(`${SWEEPS_AREA}/`)) {
    const isAbandoned = Date.now() - modifiedAt.getTime() > ABANDONED_MS;
    sweeps[isAbandoned ? "abandoned" : "live"].push(key.slice(SWEEPS_AREA.length + 1));
  }
  return sweeps;
}

/** The readers' and writers' side. `has` says whether an object is there, without reading it. */
export function sweepSafeStorage(storage: Storage, has: (key: string) => Promise<boolean>): Storage {
  return {
    async get(key) {
      const bytes = await storage.get(key);
      // To miss a cache entry is usual, and is not worth two more requests.
      if (bytes !== undefined || !isSweepable(key) || key.startsWith(`${CACHE_AREA}/`)) return bytes;
      for await (const spare of storage.list(sparePrefix(key))) {
        const copy = await storage.get(spare.key);
        if (copy !== undefined) return copy;
      }
      // The spare may have been put back meanwhile.
      return storage.get(key);
    },
    async put(key, bytes) {
      await storage.put(key, bytes);
      if (!isSweepable(key)) return;
      for (const sweep of (await findSweeps(storage)).live) await storage.put(sparePrefix(key) + sweep, bytes);
      if (!(await has(key))) await storage.put(key, bytes);
    },
    list: (prefix) => storage.list(prefix),
    delete: (key) => storage.delete(key),
  };
}

/** Puts back the spares of the sweeps that have ended. */
export async function restoreSpares(storage: Storage): Promise<void> {
  // Spares are listed first, so that the sweep of each was announced before the announcements are read.
  const spares: string[] = [];
  for await (const { key } of storage.list(`${SPARES_AREA}/`)) spares.push(key);
  const { live, abandoned } = await findSweeps(storage);
  for (const spare of spares) {
    const original = parseSpareKey(spare);
    if (original === undefined || live.includes(original.sweep)) continue;
    const bytes = await storage.get(spare);
    if (bytes !== undefined) await storage.put(original.key, bytes);
    await storage.delete(spare);
  }
  for (const sweep of abandoned) await storage.delete(`${SWEEPS_AREA}/${sweep}`);
}

/** The collector's side. It deletes the keys that `choose` returns, which must come from a listing that `choose` makes. */
export async function sweep(storage: Storage, choose: () => Promise<string[]>): Promise<void> {
  const announcement = `${SWEEPS_AREA}/${randomUUID()}`;
  const deadline = Date.now() + ABANDONED_MS / 2;
  await storage.put(announcement, Buffer.from(JSON.stringify({ v: 1 })));
  const keys = await choose().catch(async (error) => {
    await storage.delete(announcement).catch(() => undefined);
    throw error;
  });
  // If a deletion fails, the announcement stays, since a request that timed out may yet be carried out.
  for (const key of keys) {
    if (Date.now() > deadline)
      throw new Error("the deleting has lasted 12 hours. Run `perdure gc` again for the rest.");
    await storage.delete(key);
  }
  await storage.delete(announcement);
  await restoreSpares(storage);
}
