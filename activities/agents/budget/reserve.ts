import {
  type Account,
  type Accounts,
  accountsIn,
  type LedgerEntry,
  type LedgerResult,
  limitOf,
} from "../../../contracts/agents/budget.js";
import { budgetExceeded } from "../../../contracts/agents/ledger.js";
import { noSpend } from "../../../contracts/spend.js";
import { FaultError, toFault } from "../../handler.js";
import type { LedgerClient, LedgerClients } from "./ledger-client.js";

/** A reservation outlasts its call's timeout by this much, which leaves time to reach storage and to settle. */
const SLACK_MS = 120_000;

/** A call that holds one reservation waits only so long for a second, since the first must not expire meanwhile. */
const HOLDING_WAIT_MS = 30_000;

/** A call with no more input than this has too little to gain from a count of it. */
const WORTH_COUNTING = 256;

export interface ReservationRequest extends Accounts {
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
  /** Begins to settle. Returns what is charged, which is the whole reservation if the cost is not known. */
  settle(cost: number | undefined): number;
}

/** What an attempt needs in order to reserve. */
export interface Spender {
  ledgerClients: LedgerClients;
  /** The attempt stores its reply while these are under way, and must not end before they have. */
  settlements: Promise<unknown>[];
  signal: AbortSignal;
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

function entryOf(account: Account, { id, worstCost, input, most, least, timeoutMs }: ReservationRequest): LedgerEntry {
  return {
    type: "reserve",
    ...limitOf(account),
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
  account: Account,
  request: ReservationRequest,
  signal: AbortSignal,
  deadline?: number,
): Promise<[ReservationRequest, LedgerResult]> {
  const { worstCost, input, most, least } = request;
  const ask = (asked: ReservationRequest): Promise<LedgerResult> =>
    ledgerClient.reserve(entryOf(account, asked), signal, deadline);
  if (input <= WORTH_COUNTING) return [request, await ask(request)];
  const whole = { ...request, least: most };
  const mostlyInput = worstCost(input, 0) > worstCost(0, most);
  const first = await (mostlyInput ? ledgerClient.post(entryOf(account, whole)) : ask(whole));
  const exceeded = first.type === "exceeded";
  const mayHelp = exceeded
    ? !first.unknown && worstCost(0, least) < (first.cap ?? account.cap) - first.spent
    : first.type === "wait" && mostlyInput;
  if (!mayHelp) return [request, first];
  const counted = await request.countInput(exceeded);
  const closer = { ...request, input: counted, countInput: async () => counted };
  return [closer, await ask(closer)];
}

/**
 * Reserves a call's worst case from each of its ledgers. Returns `undefined` if the call should be tried again later. If it
 * throws anything but a refusal, or the worker dies, the step's meter settles what is left.
 */
export async function reserve(
  { ledgerClients, settlements, signal }: Spender,
  wanted: ReservationRequest,
): Promise<Reservation | undefined> {
  const held: Account[] = [];
  const settle = (account: Account, cost: number): Promise<LedgerResult> =>
    ledgerClients.post(account, { type: "settle", id: wanted.id, cost });
  let request = wanted;
  let amount = 0;
  for (const account of accountsIn(wanted)) {
    const deadline = held.length > 0 ? Date.now() + HOLDING_WAIT_MS : undefined;
    const [asked, result] = await ledgerClients.use(account, (each) =>
      negotiate(each, account, request, signal, deadline),
    );
    if (result.type !== "granted") {
      await Promise.all(held.map((each) => settle(each, 0)));
      if (result.type !== "exceeded") return undefined;
      const refusal = budgetExceeded(account, result, asked.worstCost(asked.input, asked.least));
      throw new FaultError(Object.assign(toFault(refusal), { spend: noSpend() }));
    }
    held.push(account);
    amount = result.amount;
    request = { ...asked, most: affordable(asked, amount) };
  }
  return {
    outputLimit: request.most,
    settle(cost = amount) {
      // A reply that was paid for is kept even if a ledger cannot be reached. The reservation then expires, and is
      // charged in full.
      settlements.push(...held.map((each) => settle(each, cost).catch(() => {})));
      return cost;
    },
  };
}
