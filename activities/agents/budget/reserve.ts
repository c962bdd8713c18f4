import type { Budget } from "../../../contracts/agents/budget.js";
import { budgetExceeded } from "../../../contracts/agents/ledger.js";
import type { LedgerClient } from "./ledger-client.js";

/** A reservation outlasts its call's timeout by this much, which leaves time to reach storage and to settle. */
const SLACK_MS = 120_000;

export interface ReservationRequest {
  budget: Budget;
  id: string;
  timeoutMs: number;
  /** Returns the most that the call can cost with this output limit. */
  worstCost(outputLimit: number): number;
  /** The output limit that the call asks for, and the lowest that is still of use to it. */
  most: number;
  least: number;
}

export interface Reservation {
  outputLimit: number;
  /** Returns what was charged, which is the whole reservation if the cost is not known. */
  settle(cost: number | undefined): Promise<number>;
}

/** Returns the largest output limit whose worst case is within `amount`. Prices have tiers, hence the binary search. */
function affordable({ worstCost, least, most }: ReservationRequest, amount: number): number {
  if (worstCost(most) <= amount) return most;
  let [low, high] = [least, most];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (worstCost(middle) <= amount) low = middle;
    else high = middle;
  }
  return low;
}

/** Reserves a call's worst case. Returns `undefined` if the call should be tried again later. */
export async function reserve(
  ledgerClient: LedgerClient,
  request: ReservationRequest,
  signal: AbortSignal,
): Promise<Reservation | undefined> {
  const { budget, id, worstCost, timeoutMs } = request;
  const [most, least] = [worstCost(request.most), worstCost(request.least)];
  const result = await ledgerClient.reserve({ type: "reserve", id, most, least, forMs: timeoutMs + SLACK_MS }, signal);
  if (result.type === "exceeded") throw budgetExceeded(result.spent, budget.cap, least);
  if (result.type !== "granted") return undefined;
  return {
    outputLimit: affordable(request, result.amount),
    async settle(cost) {
      // A reply that was paid for is kept even if the ledger cannot be reached. The reservation then expires, and is
      // charged in full.
      const settled = await ledgerClient.post({ type: "settle", id, cost }).catch(() => undefined);
      return settled?.type === "settled" ? settled.cost : result.amount;
    },
  };
}
