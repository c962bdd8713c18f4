export const PERIODS = ["hour", "day", "month"] as const;

/** The calendar period, in UTC, after which a named budget starts again. */
export type Period = (typeof PERIODS)[number];

const LENGTH_MS = { hour: 3_600_000, day: 86_400_000 };

/** Returns the start of the period that has `time` in it, or of the one `later` periods after that. */
export function periodStart(per: Period, time: number, later = 0): number {
  if (per !== "month") return (Math.floor(time / LENGTH_MS[per]) + later) * LENGTH_MS[per];
  const date = new Date(time);
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + later);
}

/** What a named budget has spent in the present period of each length, since each run chooses its own. */
export interface PeriodTotals {
  /** The latest time that has been seen. It never goes back, so neither does a period. */
  now: number;
  spent: Record<Period, number>;
  /** That of the latest call. */
  per?: Period;
  /** Some of what was spent before this time is not known. */
  lostAt?: number;
}

export const newPeriodTotals = (): PeriodTotals => ({ now: 0, spent: { hour: 0, day: 0, month: 0 } });

/** Moves on to `now`, and starts again each total whose period has ended. */
export function advance(totals: PeriodTotals, now: number): void {
  for (const per of PERIODS) if (periodStart(per, now) > totals.now) totals.spent[per] = 0;
  totals.now = Math.max(totals.now, now);
}

/** Counts a cost in the periods of its reservation, unless those have ended. */
export function addCost(totals: PeriodTotals, cost: number, reservedAt = totals.now): void {
  for (const per of PERIODS) if (reservedAt >= periodStart(per, totals.now)) totals.spent[per] += cost;
}
