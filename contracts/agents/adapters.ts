import type { Json, JsonObject } from "../json.js";
import { operation } from "../operations.js";

/** Dollars for a million tokens. */
export interface TokenPrice {
  input: number;
  output: number;
  /** Default: the price of input. */
  cacheRead?: number;
  /** Default: the price of input, or a quarter more for Anthropic's models. */
  cacheWrite?: number;
}

/** `perTurn` is in dollars, for a coding agent or a host that reports no cost. */
export type Price = TokenPrice | { perTurn: number };

/** A model is driven call by call. Anything else takes a whole turn by itself. */
export type AdapterKind = "model" | "external";

export interface DescribeAdapterRequest {
  adapter: string;
  fallback?: readonly string[];
  /** The step's `compact.adapter`. */
  summarizer?: string;
  /** The run has a cap, so every one of them needs a price. */
  capped: boolean;
  /** The step's, some of which change a price. */
  providerOptions?: Record<string, JsonObject>;
}

/** Fails for an adapter that is unknown or cannot work, saying what to set. */
export const describeAdapter = operation<DescribeAdapterRequest, { kind: AdapterKind }>("perdure.adapter");

/** A prompt's file, or a tool's. `data` is its bytes as a base64 string, or a reference to that string. */
export type StoredFile = { mediaType: string; data: Json; name?: string };

export const storeFiles = operation<{ files: Json; cwd?: string }, StoredFile[]>("perdure.files");
