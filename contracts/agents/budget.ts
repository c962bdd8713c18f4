import { operation } from "../operations.js";
import { clip, digest } from "../text.js";
import type { LedgerState } from "./ledger.js";
import type { Period } from "./periods.js";

/** Names the ledger of a capped run. Money is in billionths of a dollar. */
export interface Budget {
  /** The id of the run's root. */
  root: string;
  /** Tells this run from another with the same id. */
  seed: string;
  cap: number;
}

/** What a call is held to. A run's ledger keeps the highest cap that it has been given, and a named one none. */
export interface Limit {
  cap?: number;
  per?: Period;
}

/** The run option `budget`: a ledger that runs share, and what this run may take its total to. */
export interface NamedAccount extends Limit {
  key: string;
  cap: number;
}

export type Account = Budget | NamedAccount;

/** The ledgers from which a run's calls spend. At least one is present. */
export interface Accounts {
  budget?: Budget;
  named?: NamedAccount;
}

/** In the order in which a call reserves. Since all calls keep to that, none holds what another is waiting for in turn. */
export const accountsIn = ({ budget, named }: Accounts): Account[] =>
  [budget, named].filter((each) => each !== undefined);

export const limitOf = (account: Account): Limit => ({
  cap: account.cap,
  per: "key" in account ? account.per : undefined,
});

/** What has been spent in one period, or ever. */
export interface Total {
  spent: number;
  resetsAt?: number;
  /** More may have been spent, so nothing is granted. */
  unknown?: true;
}

/** The ledgers of older bundles do not give the cap. */
export type Exceeded = { type: "exceeded"; cap?: number } & Total;

/** One request to the ledger. `id` names an attempt, so that a repeated request is harmless. */
export type LedgerEntry =
  /**
   * Reserves `most`. If nothing else is reserved, it takes what is left of the cap, provided that is at least `least`.
   */
  | ({ type: "reserve"; id: string; most: number; least: number; forMs: number } & Limit)
  /** Without a `cost`, charges the whole reservation. */
  | { type: "settle"; id: string; cost?: number }
  | ({ type: "check" } & Limit);

export type LedgerResult =
  { type: "granted"; amount: number } | { type: "wait" } | Exceeded | { type: "settled"; cost: number };

/** A ledger that has closed while its run still spends, as when it was terminated. The next one goes on from it. */
export interface ClosedLedger {
  /** Its workflow's id, and Temporal's id for that run of it. */
  id: string;
  runId: string;
  state: LedgerState;
}

/** With `withinMs`, the result is "wait" if the ledger has not answered by then. The entry is still on its way. */
export const postEntry = operation<{ budget: Account; entry: LedgerEntry; withinMs?: number }, LedgerResult>(
  "perdure.ledger",
  { harmless: true },
);

/** The names by which workers reach a ledger on Temporal. */
export const ledgerWire = {
  type: "perdure.ledger",
  /** Update, on the ledger: takes a list of entries, and returns a result for each. */
  post: "perdure.ledger.post",
  /** Signal, on the root: start the ledger unless it is running. It takes a `ClosedLedger` or null, and the root's run id. */
  open: "perdure.ledger.open",
  /** Signal, on the ledger: takes the ids of runs that outlive the root, for which it stays open. */
  hold: "perdure.ledger.hold",
  /** Signal, on the root: does nothing, and fails once the run has closed. */
  alive: "perdure.ledger.alive",
} as const;

export const ledgerId = ({ root, seed }: Budget): string => `${clip(root, 200)}/ledger:${digest(`${root}\n${seed}`)}`;
