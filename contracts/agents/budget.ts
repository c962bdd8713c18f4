import { operation } from "../operations.js";

/** Names the ledger of a capped run. Money is in billionths of a dollar. */
export interface Budget {
  /** The id of the run's root. */
  root: string;
  /** Tells this run from another with the same id. */
  seed: string;
  cap: number;
}

/** One line for the ledger. `id` names an attempt, and makes a repeated line harmless. */
export type Entry =
  /** Asks for `most`. With nothing else outstanding, whatever is left will do, down to `least`. */
  | { type: "reserve"; id: string; most: number; least: number; forMs: number }
  /** Without a `cost`, charges the whole reservation. */
  | { type: "settle"; id: string; cost?: number }
  | { type: "check" };

export type Ruling =
  | { type: "granted"; amount: number }
  | { type: "wait" }
  | { type: "exceeded"; spent: number }
  | { type: "settled"; cost: number };

export const postEntry = operation<{ budget: Budget; entry: Entry }, Ruling>("perdure.ledger");
