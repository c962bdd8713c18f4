import {
  type Account,
  type Accounts,
  accountsIn,
  type Budget,
  type LedgerResult,
  limitOf,
  postEntry,
} from "../../contracts/agents/budget.js";
import { budgetExceeded } from "../../contracts/agents/ledger.js";
import { type Failure, RunError } from "../../contracts/errors.js";
import { addSpend, NANO_PER_USD, noSpend, type Spend } from "../../contracts/spend.js";
import { digest } from "../../contracts/text.js";
import { runOperation } from "../calls/retrying.js";
import type { Run } from "../children/protocol.js";
import { nonCancellable, type StepContext } from "../context.js";
import type { Shortfall } from "./cap-approval.js";

const LOCAL_WAIT_MS = 1_000;

export function budgetOf({ id, keySeed, budget, cap, options: { maxTotalCostUsd } }: Run): Budget | undefined {
  const raised = Math.round((cap?.usd ?? 0) * NANO_PER_USD);
  if (budget !== undefined) return { ...budget, cap: Math.max(budget.cap, raised) };
  if (maxTotalCostUsd === undefined) return undefined;
  return { root: id, seed: keySeed, cap: Math.max(Math.round(maxTotalCostUsd * NANO_PER_USD), raised) };
}

/** Counts what one agent step spends: in its record, in the run's totals and, under a cap, in its ledgers. */
export class CostMeter {
  spent = noSpend();
  private priced = true;

  constructor(private readonly ctx: StepContext) {
    this.count(noSpend());
  }

  /** Absent in a run with no cap and no named budget. */
  get budget(): Accounts | undefined {
    const { run } = this.ctx.execution;
    const [budget, given] = [budgetOf(run), run.options.budget];
    const named = given && { key: given.key, cap: Math.round(given.usd * NANO_PER_USD), per: given.per };
    return budget || named ? { budget, named } : undefined;
  }

  /** Names an attempt in the ledger. It is random because a run that was reset repeats its paths. */
  newId(): string {
    return digest(`${this.ctx.path}\n${this.ctx.execution.host.random()}`);
  }

  /** Adds a cost that the worker has already posted to the ledger. */
  count(spend: Spend): void {
    this.ctx.execution.totals.add({ spend });
    this.record(spend);
  }

  /** Adds a cost to the step's record alone, as for one from before an upgrade, which the run's totals have already. */
  record(spend: Spend): void {
    this.spent = addSpend(this.spent, spend);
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
    if (spend.nanoUsd > 0) await this.settle(this.newId(), spend.nanoUsd);
  }

  /** Charges the whole reservation of an attempt that never said what it cost. */
  async forfeit(id: string): Promise<void> {
    const nanoUsd = await this.settle(id);
    if (nanoUsd !== undefined) this.count({ ...noSpend(), nanoUsd });
  }

  /** Throws `budget_exceeded` once a cap has been reached, unless it is then raised. */
  async check(): Promise<void> {
    for (const budget of this.accounts) {
      // A check may have to start the ledger. The root cannot do that during a local activity, so this is a regular one.
      const result = await runOperation(this.ctx, postEntry, { budget, entry: { type: "check", ...limitOf(budget) } });
      if (result.type !== "exceeded") continue;
      const error = budgetExceeded(budget, result);
      if (!this.mayRaiseCap(error)) throw error;
      await this.raiseCap(error.toFailure());
      return this.check();
    }
  }

  /** Whether a call has met the run's own cap, and the run is to ask for a higher one. */
  mayRaiseCap({ code, data }: Failure): boolean {
    return code === "budget_exceeded" && data?.key === undefined && this.ctx.execution.run.options.onCap !== undefined;
  }

  /** Waits for the cap to be raised, and throws if that is refused. */
  async raiseCap({ code, message, data }: Failure): Promise<void> {
    const { execution, path } = this.ctx;
    const { rejected } = (await execution.cappedCalls.wait(this.ctx, { ...data, step: path } as Shortfall)) ?? {};
    if (rejected !== undefined) throw new RunError(code, `${message}. A higher cap was ${rejected}`, { data });
  }

  private get accounts(): Account[] {
    return accountsIn(this.budget ?? {});
  }

  /**
   * Returns what was charged. A call is sent only once it has its last reservation, so the ledgers are settled from the last
   * to the first, each at what the one before has charged. A call that was lost between two therefore costs nothing.
   */
  private async settle(id: string, known?: number): Promise<number | undefined> {
    // What was spent counts even if the step is being cancelled. The activity is local, so that it never waits for a
    // slot behind the model calls that are themselves waiting for this money. But it holds a slot for workflow tasks,
    // which the ledger needs too, and many runs may settle at once after a crash. So it soon gives way to a regular one.
    const ctx = nonCancellable(this.ctx);
    let cost = known;
    for (const budget of this.accounts.reverse()) {
      const entry = { type: "settle", id, cost } as const;
      const brief = { budget, entry, withinMs: LOCAL_WAIT_MS };
      let result: LedgerResult = await runOperation(ctx, postEntry, brief, { dispatch: "local" });
      if (result.type === "wait") result = await runOperation(ctx, postEntry, { budget, entry });
      if (result.type === "settled") cost = result.cost;
    }
    return cost;
  }
}
