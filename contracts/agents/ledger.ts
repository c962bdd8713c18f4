import { RunError } from "../errors.js";
import { defined, type JsonObject } from "../json.js";
import { NANO_PER_USD } from "../spend.js";
import type { Account, Exceeded, LedgerEntry, LedgerResult, Limit, Total } from "./budget.js";
import { addCost, advance, newPeriodTotals, type Period, type PeriodTotals, periodStart } from "./periods.js";

/** A repeated entry comes within seconds, so only this many settled attempts are remembered. */
const REMEMBERED = 2_000;

export interface LedgerState {
  v: 1;
  cap: number;
  spent: number;
  open: [id: string, reservation: Reservation][];
  settled: [id: string, cost: number][];
  /** Present in a named budget. */
  periods?: PeriodTotals;
}

interface Reservation {
  amount: number;
  /** When its call must have ended. It is then charged whole, so that nobody waits for it for ever. */
  until: number;
  /** In a named budget: when it was made. */
  at?: number;
}

export const newLedger = (cap: number, spent = 0): LedgerState => ({ v: 1, cap, spent, open: [], settled: [] });

export const newNamedLedger = (): LedgerState => ({ ...newLedger(0), periods: newPeriodTotals() });

/** Marks a named budget to which entries were posted, before `now`, that can no longer be read. */
export const withLostSpend = (state: LedgerState, now: number): LedgerState => ({
  ...state,
  periods: { ...(state.periods ?? newPeriodTotals()), lostAt: now },
});

const copyOf = (periods?: PeriodTotals): PeriodTotals | undefined =>
  periods && { ...periods, spent: { ...periods.spent } };

/**
 * The account of one capped run, or of a named budget. Before a model call, a worker reserves the most that the call could
 * cost, and afterwards it settles the reservation at the real cost. The ledger grants nothing that would take spent plus
 * reserved over the cap. This class is the pure rule; `workflows/temporal/ledger.ts` and `budget.ts` run it as workflows.
 */
export class Ledger {
  private cap: number;
  private spent: number;
  private reserved = 0;
  /** Oldest first. */
  private readonly open: Map<string, Reservation>;
  private readonly settled: Map<string, number>;
  private readonly periods?: PeriodTotals;

  constructor({ cap, spent, open, settled, periods }: LedgerState) {
    this.cap = cap;
    this.spent = spent;
    this.open = new Map(open);
    this.settled = new Map(settled);
    this.periods = copyOf(periods);
    for (const [, { amount }] of open) this.reserved += amount;
  }

  get state(): LedgerState {
    const { cap, spent } = this;
    return { v: 1, cap, spent, open: [...this.open], settled: [...this.settled], periods: copyOf(this.periods) };
  }

  get isSettled(): boolean {
    return this.open.size === 0;
  }

  /** What has been spent in the present period, or else ever. */
  total(per?: Period): Total {
    const { periods } = this;
    const unknown = (periods?.lostAt ?? -1) >= this.startOf(per) || undefined;
    if (per === undefined || periods === undefined) return { spent: this.spent, unknown };
    return { spent: periods.spent[per], resetsAt: periodStart(per, periods.now, 1), unknown };
  }

  /** Moves on to `now`, and charges the reservations whose calls must have ended. */
  expire(now: number): void {
    if (this.periods !== undefined) advance(this.periods, now);
    for (const [id, { until }] of this.open) if (until <= now) this.settle(id);
  }

  /** Answers each entry at once, in order. */
  post(entries: readonly LedgerEntry[], now: number): LedgerResult[] {
    this.expire(now);
    return entries.map((entry) => {
      if (entry.type === "settle") return this.settle(entry.id, entry.cost);
      const exceeded: Exceeded = { type: "exceeded", cap: this.takeLimit(entry), ...this.total(entry.per) };
      const left = exceeded.unknown ? -1 : (exceeded.cap as number) - exceeded.spent;
      if (entry.type === "reserve") return this.reserve(entry, left, now) ?? exceeded;
      return left > 0 ? { type: "granted", amount: 0 } : exceeded;
    });
  }

  /** Returns the cap to which an entry is held. */
  private takeLimit({ cap = 0, per }: Limit): number {
    if (this.periods === undefined) this.cap = Math.max(this.cap, cap);
    else this.periods.per = per;
    return Math.max(this.cap, cap);
  }

  private startOf(per?: Period): number {
    return per === undefined || this.periods === undefined ? 0 : periodStart(per, this.periods.now);
  }

  /** The reservations that count in the present period. */
  private outstanding(per?: Period): { count: number; amount: number } {
    const start = this.startOf(per);
    const outstanding = { count: this.open.size, amount: this.reserved };
    for (const { at = start, amount } of this.open.values()) {
      if (at >= start) break;
      outstanding.count--;
      outstanding.amount -= amount;
    }
    return outstanding;
  }

  /** `left` is the cap less what has been spent. Returns `undefined` if the call can never fit. */
  private reserve(entry: LedgerEntry & { type: "reserve" }, left: number, now: number): LedgerResult | undefined {
    const { id, most, least, forMs, per } = entry;
    const held = this.open.get(id);
    if (held !== undefined) return { type: "granted", amount: held.amount };
    // The attempt has been settled as lost before its reservation arrived.
    if (this.settled.has(id)) return this.settle(id);
    // A run waits for its own calls, so that none is cut off by its end. Those of other runs might never end.
    if (least > left && this.periods !== undefined) return undefined;
    const outstanding = this.outstanding(per);
    const room = left - outstanding.amount;
    if (most > room && outstanding.count > 0) return { type: "wait" };
    if (least > room) return undefined;
    const amount = Math.min(most, room);
    this.open.set(id, defined({ amount, until: now + forMs, at: this.periods?.now }));
    this.reserved += amount;
    return { type: "granted", amount };
  }

  private settle(id: string, reported?: number): LedgerResult {
    const known = this.settled.get(id);
    if (known !== undefined) return { type: "settled", cost: known };
    const { amount = 0, at } = this.open.get(id) ?? {};
    const cost = reported ?? amount;
    this.open.delete(id);
    this.reserved -= amount;
    this.spent += cost;
    if (this.periods !== undefined) addCost(this.periods, cost, at);
    this.settled.set(id, cost);
    if (this.settled.size > REMEMBERED) this.settled.delete(this.settled.keys().next().value as string);
    return { type: "settled", cost };
  }
}

/** At least two decimals, and as many more as a small sum needs. */
const dollars = (nano: number): string => `$${(nano / NANO_PER_USD).toFixed(6).replace(/0{1,4}$/, "")}`;

export const unknownTotal = (key: string): string =>
  `the total of the budget ${JSON.stringify(key)} is not known, since its workflow was terminated and its history is gone`;

/** `needed` is the least that the call which did not fit would have had to reserve. */
export function budgetExceeded(account: Account, exceeded: Exceeded, needed?: number): RunError {
  const { spent, cap = account.cap, resetsAt, unknown } = exceeded;
  const limit = `cap $${cap / NANO_PER_USD}`;
  const sums =
    needed === undefined || spent >= cap
      ? `spend ${dollars(spent)} >= ${limit}`
      : `spend ${dollars(spent)} + reservation ${dollars(needed)} > ${limit}`;
  const data: JsonObject = { spent_usd: spent / NANO_PER_USD, cap_usd: cap / NANO_PER_USD };
  if (needed !== undefined) data.needed_usd = needed / NANO_PER_USD;
  if (!("key" in account)) return new RunError("budget_exceeded", `run ${sums}`, { data });

  const { key } = account;
  const resets_at = resetsAt === undefined ? undefined : new Date(resetsAt).toISOString();
  const cause = unknown ? unknownTotal(key) : `budget ${JSON.stringify(key)}: ${sums}`;
  const reset = resets_at === undefined ? "It never resets." : `It resets at ${resets_at}.`;
  return new RunError("budget_exceeded", `${cause}. ${reset}`, {
    data: { ...data, key, ...(resets_at && { resets_at }) },
  });
}
