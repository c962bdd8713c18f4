import { Ledger, newNamedLedger, unknownTotal } from "../contracts/agents/ledger.js";
import { PERIODS, type Period } from "../contracts/agents/periods.js";
import { RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { checkOptions, oneOf } from "../contracts/rules.js";
import { NANO_PER_USD } from "../contracts/spend.js";
import { keyProblem } from "../contracts/text.js";
import { replayBudget } from "../internals/ledger-history.js";
import { budgetFolder, budgetOwnerId, budgetTotals } from "../storage/budget-totals.js";
import { brieflyRetryingStorage } from "../storage/retrying-storage.js";
import type { ClientContext } from "./context.js";

export interface BudgetTotal {
  /** What the key's runs have been charged in the present period, without the calls that are under way. */
  spent_usd: number;
  /** When the period ends. Absent for a budget with no `per`. */
  resets_at?: string;
}

/** The budgets that runs name in their option `budget`. */
export interface Budgets {
  /** What has been spent under a key. The period is that of the key's latest call, unless `per` is given. It needs no worker. */
  get(key: string, options?: { per?: Period }): Promise<BudgetTotal>;
}

async function get(context: ClientContext, key: string, options: { per?: Period } = {}): Promise<BudgetTotal> {
  const { temporal, namespace, storage } = context;
  const problem = keyProblem("the budget's key", key);
  if (problem !== undefined) throw new RunError("input_invalid", problem);
  checkOptions("budgets.get's options", options, { per: oneOf(...PERIODS) });
  const stored = await budgetTotals.get(brieflyRetryingStorage(storage), budgetFolder(namespace, key));
  const state = stored ? await replayBudget(temporal, budgetOwnerId(key), stored.record) : newNamedLedger();
  const ledger = new Ledger(state);
  ledger.expire(Date.now());
  const { spent, resetsAt, unknown } = ledger.total(options.per ?? state.periods?.per);
  if (unknown) throw new RunError("budget_unreachable", unknownTotal(key));
  const resets_at = resetsAt === undefined ? undefined : new Date(resetsAt).toISOString();
  return defined({ spent_usd: spent / NANO_PER_USD, resets_at });
}

export const budgetsOver = (context: ClientContext): Budgets => ({
  get: (key, options) => context.call(() => get(context, key, options)),
});
