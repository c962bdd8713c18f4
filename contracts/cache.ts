import type { Json } from "./json.js";
import { operation } from "./operations.js";
import type { Encoded } from "./values.js";

export interface StepCacheEntry {
  output: unknown;
  resolvedInputHash: string;
}

/** Where `cacheable` steps keep their outputs. A `get` that throws is a miss, and a `set` that throws is ignored. */
export interface StepCache {
  get(key: string): Promise<StepCacheEntry | undefined | null>;
  set(key: string, entry: StepCacheEntry): Promise<unknown>;
}

/**
 * `identity` is all that decides the step's output, in wire form, with its path but without item indexes. Returns the
 * hash of that, and on a hit the output. An entry under `former`, the identity that an earlier release gave, hits too.
 */
export const recall = operation<
  { cacheKey: string; identity: Json; former?: Json },
  { hash: string; output?: Encoded }
>("perdure.recall");

export const remember = operation<{ cacheKey: string; hash: string; output: Encoded }, null>("perdure.remember");
