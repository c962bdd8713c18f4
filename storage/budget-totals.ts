// A named budget's total is a versioned record, in `budgets/<hash of its namespace and key>/`.
import type { LedgerState } from "../contracts/agents/ledger.js";
import { BUDGET_OWNER } from "../contracts/agents/named-budget.js";
import { PERIODS } from "../contracts/agents/periods.js";
import { sha256 } from "./content.js";
import { VersionedRecords } from "./versions.js";

export const BUDGETS_AREA = "budgets";

export interface StoredTotal {
  state: LedgerState;
  /** Temporal's id for the run of the workflow that has taken `state` over. Its history has all that was posted since. */
  owner?: string;
}

export const budgetTotals = new VersionedRecords<StoredTotal>({
  what: "the total of a budget",
  marker: "budget",
  parse({ state, owner }) {
    const sums = [state.spent, ...PERIODS.map((per) => state.periods?.spent[per])];
    if (!sums.every(Number.isFinite)) throw new TypeError("a sum is missing");
    return { state, owner };
  },
});

/** Namespaces may share a storage, but cannot share an owner. Runs in process have no namespace. */
export const budgetFolder = (namespace: string | null, key: string): string =>
  `${BUDGETS_AREA}/${sha256(JSON.stringify([namespace, key]))}/`;

/** The id of the workflow that owns a key. It has none of the key's text. */
export const budgetOwnerId = (key: string): string => `${BUDGET_OWNER}/${sha256(JSON.stringify(key))}`;
