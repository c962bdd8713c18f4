import { type Budget, type LedgerEntry, type LedgerResult, postEntry } from "../../contracts/agents/budget.js";
import { budgetExceeded } from "../../contracts/agents/ledger.js";
import { addSpend, NANO_PER_USD, noSpend, type Spend } from "../../contracts/spend.js";
import { digest } from "../../contracts/text.js";
import { runOperation } from "../calls/retrying.js";
import type { Run } from "../children/protocol.js";
import { nonCancellable, type StepContext } from "../context.js";

export function budgetOf({ id, keySeed, budget, options: { maxTotalCostUsd } }: Run): Budget | undefined {
  if (budget !== undefined) return budget;
  if (maxTotalCostUsd === undefined) return undefined;
  return { root: id, seed: keySeed, cap: Math.round(maxTotalCostUsd * NANO_PER_USD) };
}

/** Counts what one agent step spends: in its record, in the run's totals and, under a cap, in the ledger. */
export class CostMeter {
  /** Absent in a run with no cap. */
  readonly budget?: Budget;
  private spent = noSpend();
  private priced = true;

  constructor(private readonly ctx: StepContext) {
    this.budget = budgetOf(ctx.execution.run);
    this.count(noSpend());
  }

  /** Names an attempt in the ledger. It is random because a run that was reset repeats its paths. */
  newId(): string {
    return digest(`${this.ctx.path}\n${this.ctx.execution.host.random()}`);
  }

  /** Adds a cost that the worker has already posted to the ledger. */
  count(spend: Spend): void {
    this.spent = addSpend(this.spent, spend);
    this.ctx.execution.totals.add({ spend });
    const { fields } = this.ctx.record;
    fields.usage = this.spent.usage;
    fields.cost_usd = this.priced ? this.spent.nanoUsd / NANO_PER_USD : undefined;
  }

  /** Leaves the cost out of the record, since an unknown one must not read as nothing. */
  unpriced(adapter: string): void {
    if (!this.priced) return;
    this.priced = false;
    const { execution, path, record } = this.ctx;
    record.fields.cost_usd = undefined;
    execution.log("warn", `"${adapter}" has no known price, so cost_usd leaves its calls out`, path);
  }

  /** Adds a cost that had no reservation, such as a coding agent's, and posts it to the ledger. */
  async charge(spend: Spend): Promise<void> {
    this.count(spend);
    if (spend.nanoUsd > 0) await this.post({ type: "settle", id: this.newId(), cost: spend.nanoUsd });
  }

  /** Charges the whole reservation of an attempt that never said what it cost. */
  async forfeit(id: string): Promise<void> {
    const result = await this.post({ type: "settle", id });
    if (result?.type === "settled") this.count({ ...noSpend(), nanoUsd: result.cost });
  }

  /** Throws `budget_exceeded` once the run's spend has reached its cap. */
  async check(): Promise<void> {
    const result = await this.post({ type: "check" });
    if (result?.type === "exceeded" && this.budget !== undefined) throw budgetExceeded(result.spent, this.budget.cap);
  }

  private async post(entry: LedgerEntry): Promise<LedgerResult | undefined> {
    const { budget, ctx } = this;
    if (budget === undefined) return undefined;
    // A check may have to start the ledger. The root cannot do that during a local activity, so this is a regular one.
    if (entry.type === "check") return runOperation(ctx, postEntry, { budget, entry });
    // What was spent counts even if the step is being cancelled. The activity is local, so that it never waits for a
    // slot behind the model calls that are themselves waiting for this money.

    return runOperation(nonCancellable(ctx), postEntry, { budget, entry }, { dispatch: "local" });
  }
}
