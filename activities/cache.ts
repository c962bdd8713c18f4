import { recall, remember, type StepCache } from "../contracts/cache.js";
import { canonicalJson, type Json } from "../contracts/json.js";
import { type Encoded, encodeValue } from "../contracts/values.js";
import { readEntry, writeEntry } from "../storage/cache-entry.js";
import { sha256 } from "../storage/content.js";
import type { Storage } from "../storage/storage.js";
import { putValueIfLarge, readValue, resolveValue } from "../storage/values.js";
import { type Handler, handle } from "./handler.js";

/** A cache as the interpreter needs it: in wire form, with large values left in storage. */
interface WireCache {
  read(storage: Storage, key: string, hash: string): Promise<Encoded | undefined>;
  write(storage: Storage, key: string, hash: string, output: Encoded): Promise<unknown>;
}

const cacheInStorage: WireCache = {
  async read(storage, key, hash) {
    const entry = await readEntry(storage, key);
    if (entry?.hash !== hash) return undefined;
    // Loading the value now makes a dangling reference a miss, where it would otherwise fail a later step.
    await resolveValue(storage, entry.output.wire);
    return entry.output;
  },
  write: (storage, key, hash, output) => writeEntry(storage, key, { hash, output }),
};

/** A user's cache holds real values, since it may outlive the storage. */
function inWireForm(cache: StepCache): WireCache {
  return {
    async read(storage, key, hash) {
      const entry = await cache.get(key);
      return entry?.resolvedInputHash === hash ? putValueIfLarge(storage, encodeValue(entry.output)) : undefined;
    },
    write: async (storage, key, hash, { wire }) =>
      cache.set(key, { output: await readValue(storage, wire), resolvedInputHash: hash }),
  };
}

/** Treats a failure of the cache as a miss, so that the step runs again and the run goes on. */
function ignoringFailure<T>(attempt: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return attempt.catch((error) => (signal.aborted ? Promise.reject(error) : undefined));
}

/** With no `cache`, entries go to the storage that all workers share. */
export function cacheHandlers(cache?: StepCache): Handler[] {
  const { read, write } = cache === undefined ? cacheInStorage : inWireForm(cache);
  return [
    handle(recall, async ({ cacheKey, identity, former }, { storage, signal }) => {
      // The value is loaded first, since a reference's hash depends on the order of keys and on which parts were
      // stored.
      const hashOf = async (wire: Json): Promise<string> => sha256(canonicalJson(await resolveValue(storage, wire)));
      const find = (hash: string): Promise<Encoded | undefined> =>
        ignoringFailure(read(storage, `${cacheKey}:${hash}`, hash), signal);
      const hash = await hashOf(identity);
      const output = (await find(hash)) ?? (former === undefined ? undefined : await find(await hashOf(former)));
      return output === undefined ? { hash } : { hash, output };
    }),
    handle(remember, async ({ cacheKey, hash, output }, { storage, signal }) => {
      await ignoringFailure(write(storage, `${cacheKey}:${hash}`, hash, output), signal);
      return null;
    }),
  ];
}
