import type { LedgerEntry, LedgerResult } from "../../../contracts/agents/budget.js";
import { Ledger, newLedger, newNamedLedger } from "../../../contracts/agents/ledger.js";
import { budgetFolder, budgetTotals } from "../../../storage/budget-totals.js";
import type { Storage } from "../../../storage/storage.js";
import type { Ledgers } from "./ledger-client.js";

/** By key: the latest change of a named budget that the runs of this process have asked for, while it is under way. */
const changes = new Map<string, Promise<unknown>>();

function inTurn<T>(key: string, change: () => Promise<T>): Promise<T> {
  const changed = (changes.get(key) ?? Promise.resolve()).then(change, change).finally(() => {
    if (changes.get(key) === changed) changes.delete(key);
  });
  changes.set(key, changed);
  return changed;
}

/**
 * The ledgers of an in-process run. Its own is in memory. A named budget is in storage, reservations and all, so that a
 * process which dies forgets nothing.
 */
export function memoryLedgers(storage: Storage, clock: { now(): number }): Ledgers {
  async function postNamed(key: string, entries: LedgerEntry[]): Promise<LedgerResult[]> {
    const folder = budgetFolder(null, key);
    const { record, epoch = 0 } = (await budgetTotals.get(storage, folder)) ?? {};
    const ledger = new Ledger(record?.state ?? newNamedLedger());
    const results = ledger.post(entries, clock.now());
    await budgetTotals.put(storage, folder, { epoch: epoch + 1, serial: 0 }, { state: ledger.state });
    return results;
  }

  let own: Ledger | undefined;
  return {
    maxWaiting: 1_000,
    async post(account, entries) {
      if ("key" in account) return inTurn(account.key, () => postNamed(account.key, entries));
      own ??= new Ledger(newLedger(account.cap));
      return own.post(entries, clock.now());
    },
  };
}
