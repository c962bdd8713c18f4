import type { Budget, LedgerEntry, LedgerResult } from "../../../contracts/agents/budget.js";
import { budgetExceeded } from "../../../contracts/agents/ledger.js";
import type { LedgerClient } from "./ledger-client.js";

/** A reservation outlasts its call's timeout by this much, which leaves time to reach storage and to settle. */
const SLACK_MS = 120_000;

/** A call with no more input than this has too little to gain from a count of it. */
const WORTH_COUNTING = 256;

export interface ReservationRequest {
  budget: Budget;
  id: string;
  timeoutMs: number;
  /** Returns the most that the call can cost with this much input, and this output limit. */
  worstCost(input: number, outputLimit: number): number;
  /** An upper bound on the call's input tokens. */
  input: number;
  /** Returns a closer bound, at the price of a request to the provider. `decisive` means that the call does not fit without. */
  countInput(decisive: boolean): Promise<number>;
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
function affordable({ worstCost, input, least, most }: ReservationRequest, amount: number): number {
  if (worstCost(input, most) <= amount) return most;
  let [low, high] = [least, most];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (worstCost(input, middle) <= amount) low = middle;
    else high = middle;
  }
  return low;
}

function entryOf({ id, worstCost, input, most, least, timeoutMs }: ReservationRequest): LedgerEntry {
  return {
    type: "reserve",
    id,
    most: worstCost(input, most),
    least: worstCost(input, least),
    forMs: timeoutMs + SLACK_MS,
  };
}

/**
 * Asks for the whole worst case first, which nearly always fits. The input is counted only before the call would be
 * refused or have its output limit lowered, or would wait mostly on account of its input.
 */
async function negotiate(
  ledgerClient: LedgerClient,
  request: ReservationRequest,
  signal: AbortSignal,
): Promise<[ReservationRequest, LedgerResult]> {
  const { budget, worstCost, input, most, least } = request;
  if (input <= WORTH_COUNTING) return [request, await ledgerClient.reserve(entryOf(request), signal)];
  const whole = entryOf({ ...request, least: most });
  const mostlyInput = worstCost(input, 0) > worstCost(0, most);
  const first = await (mostlyInput ? ledgerClient.post(whole) : ledgerClient.reserve(whole, signal));
  const exceeded = first.type === "exceeded";
  const mayHelp = exceeded ? worstCost(0, least) < budget.cap - first.spent : first.type === "wait" && mostlyInput;
  if (!mayHelp) return [request, first];
  const counted = { ...request, input: await request.countInput(exceeded) };
  return [counted, await ledgerClient.reserve(entryOf(counted), signal)];
}

/** Reserves a call's worst case. Returns `undefined` if the call should be tried again later. */
export async function reserve(
  ledgerClient: LedgerClient,
  wanted: ReservationRequest,
  signal: AbortSignal,
): Promise<Reservation | undefined> {
  const [request, result] = await negotiate(ledgerClient, wanted, signal);
  const { budget, id, worstCost, input, least } = request;
  if (result.type === "exceeded") throw budgetExceeded(result.spent, budget.cap, worstCost(input, least));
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
