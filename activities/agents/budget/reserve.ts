import type { Budget } from "../../../contracts/agents/budget.js";
import { budgetExceeded } from "../../../contracts/agents/ledger.js";
import type { LedgerClient } from "./ledger-client.js";

/** Beyond the call's own timeout: time to reach storage and to settle. */
const SLACK_MS = 120_000;

export interface Claim {
  budget: Budget;
  id: string;
  timeoutMs: number;
  /** The worst that the call can cost with this output limit. */
  worstCost(outputLimit: number): number;
  /** The output limit that it asks for, and the lowest that is of any use. */
  most: number;
  least: number;
}

export interface Reservation {
  outputLimit: number;
  /** Gives what was charged: all of the reservation, unless the cost is known. */
  settle(cost: number | undefined): Promise<number>;
}

/** The largest output limit whose worst case is within `amount`. Prices have tiers, so this searches. */
function affordable({ worstCost, least, most }: Claim, amount: number): number {
  if (worstCost(most) <= amount) return most;
  let [low, high] = [least, most];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (worstCost(middle) <= amount) low = middle;
    else high = middle;
  }
  return low;
}

/** Reserves a call's worst case. Gives `undefined` if the call should come back later. */
export async function reserve(
  teller: LedgerClient,
  claim: Claim,
  signal: AbortSignal,
): Promise<Reservation | undefined> {
  const { budget, id, worstCost, timeoutMs } = claim;
  const [most, least] = [worstCost(claim.most), worstCost(claim.least)];
  const ruling = await teller.reserve({ type: "reserve", id, most, least, forMs: timeoutMs + SLACK_MS }, signal);
  if (ruling.type === "exceeded") throw budgetExceeded(ruling.spent, budget.cap, least);
  if (ruling.type !== "granted") return undefined;
  return {
    outputLimit: affordable(claim, ruling.amount),
    async settle(cost) {
      // A reply that was paid for is kept even if the ledger cannot be told. The reservation then expires, charged whole.
      const settled = await teller.post({ type: "settle", id, cost }).catch(() => undefined);
      return settled?.type === "settled" ? settled.cost : ruling.amount;
    },
  };
}
