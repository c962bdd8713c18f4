// The pages that this process has used last, so that a conversation's next call fetches none. A page is named by its
// content, so an entry is never stale. Whoever gets one must not change it.

import type { Json } from "../contracts/json.js";
import type { StoredRef } from "../contracts/values.js";
import { getContent, putContent } from "./content.js";
import type { Page } from "./pages.js";
import type { Storage } from "./storage.js";
import { VALUES_AREA } from "./values.js";

const CACHED_BYTES = 32 << 20;

/** By hash, in order of use, the latest last. */
const entries = new Map<string, { value: Json; bytes: number }>();
let cachedBytes = 0;

function keep(hash: string, content: Buffer): Json {
  const value: Json = JSON.parse(content.toString());
  if (!entries.delete(hash)) cachedBytes += content.length;
  entries.set(hash, { value, bytes: content.length });
  for (const [oldest, { bytes }] of entries) {
    if (cachedBytes <= CACHED_BYTES) break;
    entries.delete(oldest);
    cachedBytes -= bytes;
  }
  return value;
}

export async function getPage(storage: Storage, hash: string): Promise<Json> {
  const entry = entries.get(hash);
  if (entry === undefined) return keep(hash, await getContent(storage, VALUES_AREA, hash));
  entries.delete(hash);
  entries.set(hash, entry);
  return entry.value;
}

export async function putPage(storage: Storage, page: Page): Promise<StoredRef> {
  const content = Buffer.from(JSON.stringify(page));
  const sha256 = await putContent(storage, VALUES_AREA, content);
  keep(sha256, content);
  return { $perdure: "stored", sha256, bytes: content.length };
}
