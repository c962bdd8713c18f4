// A named budget is a ledger that any number of runs share. On Temporal one workflow owns each key that is in use, and the
// total is in storage otherwise. Before an owner answers anything, it writes into storage that it has taken the total over.
// So whoever finds such a record knows which history has the rest, even if that owner was terminated.
import { operation } from "../operations.js";
import type { LedgerState } from "./ledger.js";

export const BUDGET_OWNER = "perdure.budget";

/** One run of the workflow that owns a key. */
export interface BudgetOwner {
  key: string;
  /** When it started, by the server's clock, which is later than any former owner did. */
  epoch: number;
}

/** Takes a key's total over, and returns it. An owner that has continued as new brings its `state`. */
export const openBudget = operation<BudgetOwner & { state?: LedgerState }, LedgerState>("perdure.budget.open");

/** Stores a key's total, as its owner closes. */
export const closeBudget = operation<BudgetOwner & { state: LedgerState }, null>("perdure.budget.close");
