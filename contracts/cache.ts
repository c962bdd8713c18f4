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

export interface RecallRequest {
  cacheKey: string;
  /** All that decides the step's output, in wire form, with its path but without item indexes. */
  identity: Json;
}

export interface Recalled {
  /** Of the identity. */
  hash: string;
  /** Absent on a miss. */
  output?: Encoded;
}

export interface RememberRequest {
  cacheKey: string;
  hash: string;
  output: Encoded;
}

export const recall = operation<RecallRequest, Recalled>("perdure.recall");

export const remember = operation<RememberRequest, null>("perdure.remember");
