import type { Json } from "../contracts/json.js";
import type { StoredRef } from "../contracts/values.js";
import { getContent, putContent } from "./content.js";
import type { Page } from "./pages.js";
import type { Storage } from "./storage.js";
import { VALUES_AREA } from "./values.js";

const CACHED_BYTES = 32 << 20;

const caches = new WeakMap<Storage, PageCache>();

/** Keeps the pages that a process has used last. A page never changes, and whoever gets one must not change it. */
export class PageCache {
  /** In order of use, the latest last. */
  private readonly entries = new Map<string, { value: Json; bytes: number }>();
  private bytes = 0;

  private constructor(private readonly storage: Storage) {}

  static of(storage: Storage): PageCache {
    const cache = caches.get(storage) ?? new PageCache(storage);
    caches.set(storage, cache);
    return cache;
  }

  async get(hash: string): Promise<Json> {
    const entry = this.entries.get(hash);
    if (entry === undefined) return this.keep(hash, await getContent(this.storage, VALUES_AREA, hash));
    this.entries.delete(hash);
    this.entries.set(hash, entry);
    return entry.value;
  }

  async put(page: Page): Promise<StoredRef> {
    const content = Buffer.from(JSON.stringify(page));
    const sha256 = await putContent(this.storage, VALUES_AREA, content);
    this.keep(sha256, content);
    return { $perdure: "stored", sha256, bytes: content.length };
  }

  private keep(hash: string, content: Buffer): Json {
    const value: Json = JSON.parse(content.toString());
    if (!this.entries.has(hash)) this.bytes += content.length;
    this.entries.set(hash, { value, bytes: content.length });
    for (const [oldest, { bytes }] of this.entries) {
      if (this.bytes <= CACHED_BYTES) break;
      this.entries.delete(oldest);
      this.bytes -= bytes;
    }
    return value;
  }
}
