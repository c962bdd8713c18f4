import { RunError } from "../errors.js";
import { NANO_PER_USD } from "../spend.js";
import type { LedgerEntry, LedgerResult } from "./budget.js";

/** A repeated entry comes within seconds, so only this many settled attempts are remembered. */
const REMEMBERED = 2_000;

export interface LedgerState {
  v: 1;
  cap: number;
  spent: number;
  open: [id: string, reservation: Reservation][];
  settled: [id: string, cost: number][];
}

interface Reservation {
  amount: number;
  /** When its call must have ended. It is then charged whole, so that nobody waits for it for ever. */
  until: number;
}

export const newLedger = (cap: number, spent = 0): LedgerState => ({ v: 1, cap, spent, open: [], settled: [] });

/**
 * The account of one capped run. Before a model call, a worker reserves the most that the call could cost, and
 * afterwards it settles the reservation at the real cost. The ledger grants nothing that would take spent plus reserved
 * over the cap. This class is the pure rule; `workflows/temporal/ledger.ts` runs it as a workflow.
 */
export class Ledger {
  private readonly cap: number;
  private spent: number;
  private reserved = 0;
  private readonly open: Map<string, Reservation>;
  private readonly settled: Map<string, number>;

  constructor({ cap, spent, open, settled }: LedgerState) {
    this.cap = cap;
    this.spent = spent;
    this.open = new Map(open);
    this.settled = new Map(settled);
    for (const [, { amount }] of open) this.reserved += amount;
  }

  get state(): LedgerState {
    return { v: 1, cap: this.cap, spent: this.spent, open: [...this.open], settled: [...this.settled] };
  }

  /** Answers each entry at once, in order. */
  post(entries: readonly LedgerEntry[], now: number): LedgerResult[] {
    for (const [id, { until }] of this.open) if (until <= now) this.settle(id);
    return entries.map((entry) => {
      if (entry.type === "reserve") return this.reserve(entry, now);
      if (entry.type === "settle") return this.settle(entry.id, entry.cost);
      return this.spent >= this.cap ? { type: "exceeded", spent: this.spent } : { type: "granted", amount: 0 };
    });
  }

  private reserve({ id, most, least, forMs }: LedgerEntry & { type: "reserve" }, now: number): LedgerResult {
    const held = this.open.get(id);
    if (held !== undefined) return { type: "granted", amount: held.amount };
    // The attempt has been settled as lost before its reservation arrived.
    if (this.settled.has(id)) return this.settle(id);
    const room = this.cap - this.spent - this.reserved;
    if (most > room && this.open.size > 0) return { type: "wait" };
    if (least > room) return { type: "exceeded", spent: this.spent };
    const amount = Math.min(most, room);
    this.open.set(id, { amount, until: now + forMs });
    this.reserved += amount;
    return { type: "granted", amount };
  }

  private settle(id: string, reported?: number): LedgerResult {
    const known = this.settled.get(id);
    if (known !== undefined) return { type: "settled", cost: known };
    const amount = this.open.get(id)?.amount ?? 0;
    const cost = reported ?? amount;
    this.open.delete(id);
    this.reserved -= amount;
    this.spent += cost;
    this.settled.set(id, cost);
    if (this.settled.size > REMEMBERED) this.settled.delete(this.settled.keys().next().value as string);
    return { type: "settled", cost };
  }
}

/** At least two decimals, and as many more as a small sum needs. */
const dollars = (nano: number): string => `$${(nano / NANO_PER_USD).toFixed(6).replace(/0{1,4}$/, "")}`;

/** `needed` is the least that the call which did not fit would have had to reserve. */
export function budgetExceeded(spent: number, cap: number, needed?: number): RunError {
  const limit = `cap $${cap / NANO_PER_USD}`;
  return new RunError(
    "budget_exceeded",
    needed === undefined || spent >= cap
      ? `run spend ${dollars(spent)} >= ${limit}`
      : `run spend ${dollars(spent)} + reservation ${dollars(needed)} > ${limit}`,
    { data: { spent_usd: spent / NANO_PER_USD, cap_usd: cap / NANO_PER_USD } },
  );
}
