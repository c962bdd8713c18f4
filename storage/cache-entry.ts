import type { Encoded } from "../contracts/values.js";
import { sha256 } from "./content.js";
import type { Storage } from "./storage.js";

export const CACHE_AREA = "cache";

export interface CacheEntry {
  hash: string;
  output: Encoded;
}

/** Users' text is hashed, and so never becomes a path. JSON keeps lone surrogates apart, which UTF-8 would not. */
const storageKey = (key: string): string => `${CACHE_AREA}/${sha256(JSON.stringify(key))}`;

/** An entry's first line: the format's version, and the hash of the JSON that follows. */
const headerOf = (json: string): string => `perdure-cache/1 ${sha256(json)}\n`;

export async function writeEntry(storage: Storage, key: string, entry: CacheEntry): Promise<void> {
  const json = JSON.stringify(entry);
  await storage.put(storageKey(key), Buffer.from(headerOf(json) + json));
}

/** Returns `undefined` for an entry that is absent, damaged or of another version. */
export async function readEntry(storage: Storage, key: string): Promise<CacheEntry | undefined> {
  const bytes = await storage.get(storageKey(key));
  if (bytes === undefined) return undefined;
  const text = new TextDecoder().decode(bytes);
  const json = text.slice(text.indexOf("\n") + 1);
  return text.startsWith(headerOf(json)) ? JSON.parse(json) : undefined;
}
