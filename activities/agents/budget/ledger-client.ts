// A run with a cap has one ledger, which counts what its model calls have spent and reserved. Before a call is sent it
// reserves its worst-case cost, and afterwards it settles at the real cost, so that calls on any number of workers
// cannot pass the cap together. The ledger is a small workflow on Temporal (`temporal-ledgers.ts`), and an object in
// memory otherwise. Its rules are in `contracts/agents/ledger.ts`.
//
// Handlers talk to the ledger, and not workflow code, so that none of this enters the run's history. All the calls of a
// run in one process share a `LedgerClient`, which sends their entries in batches, one batch at a time.
//
// The ledger answers "wait" to a reservation that may fit once others have settled. The client then asks again after
// each settlement of its own, and polls for those of other workers. Only `maxWaiting` calls wait like that. Any more
// get the answer "wait" back, and their workflow sleeps and tries again.
import { setImmediate } from "node:timers/promises";
import { type Budget, type LedgerEntry, type LedgerResult, ledgerId } from "../../../contracts/agents/budget.js";
import { Ledger, newLedger } from "../../../contracts/agents/ledger.js";

/** Where a host keeps the ledgers of its runs. */
export interface Ledgers {
  post(budget: Budget, entries: LedgerEntry[]): Promise<LedgerResult[]>;
  /** How many calls of one run may wait in this process for the budget. On a worker, each occupies an activity slot. */
  maxWaiting: number;
}

/** Keeps a single ledger in memory. The in-process host makes handlers for each run, so it needs no more. */
export function memoryLedgers(): Ledgers {
  let ledger: Ledger | undefined;
  return {
    maxWaiting: 1_000,
    async post({ cap }, entries) {
      ledger ??= new Ledger(newLedger(cap));
      return ledger.post(entries, Date.now());
    },
  };
}

/** How soon a waiting call learns of a settlement that another worker made. */
const POLL_MS = 500;

const LARGEST_BATCH = 500;

/** Sends this process's entries to one ledger. */
export class LedgerClient {
  users = 0;
  private readonly queue: { entry: LedgerEntry; resolve(result: LedgerResult): void; reject(error: unknown): void }[] =
    [];
  private readonly sleepers: (() => void)[] = [];
  private waitingCalls = 0;
  private posting = false;
  private poll?: NodeJS.Timeout;

  constructor(
    private readonly ledgers: Ledgers,
    private readonly budget: Budget,
  ) {}

  post(entry: LedgerEntry): Promise<LedgerResult> {
    const result = new Promise<LedgerResult>((resolve, reject) => this.queue.push({ entry, resolve, reject }));
    // A settlement may free some budget, so the waiting calls ask again, right after it.
    if (entry.type === "settle") this.wake();
    void this.flush();
    return result;
  }

  /** Posts a reservation until the answer is not "wait". Returns "wait" only if too many calls are waiting already. */
  async reserve(entry: LedgerEntry, signal: AbortSignal): Promise<LedgerResult> {
    let result = await this.post(entry);
    if (result.type !== "wait" || this.waitingCalls >= this.ledgers.maxWaiting) return result;
    this.waitingCalls++;
    try {
      while (result.type === "wait") {
        await this.untilNextTry();
        signal.throwIfAborted();
        result = await this.post(entry);
      }
      return result;
    } finally {
      this.waitingCalls--;
    }
  }

  private untilNextTry(): Promise<void> {
    this.poll ??= setTimeout(() => this.wake(), POLL_MS);
    return new Promise((resolve) => this.sleepers.push(resolve));
  }

  private wake(): void {
    clearTimeout(this.poll);
    this.poll = undefined;
    for (const resolve of this.sleepers.splice(0)) resolve();
  }

  private async flush(): Promise<void> {
    if (this.posting) return;
    this.posting = true;
    while (this.queue.length > 0) {
      // Waits a tick, so that entries which arrive together share one batch.
      await setImmediate();
      const batch = this.queue.splice(0, LARGEST_BATCH);
      try {
        const results = await this.ledgers.post(
          this.budget,
          batch.map(({ entry }) => entry),
        );
        for (const [index, { resolve }] of batch.entries()) resolve(results[index] as LedgerResult);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.posting = false;
  }
}

/** Keeps one client for each ledger, for as long as some call uses it. */
export class LedgerClients {
  private readonly open = new Map<string, LedgerClient>();

  constructor(private readonly ledgers: Ledgers) {}

  async use<T>(budget: Budget, work: (ledgerClient: LedgerClient) => Promise<T>): Promise<T> {
    const id = ledgerId(budget);
    const ledgerClient = this.open.get(id) ?? new LedgerClient(this.ledgers, budget);
    this.open.set(id, ledgerClient);
    ledgerClient.users++;
    try {
      return await work(ledgerClient);
    } finally {
      if (--ledgerClient.users === 0) this.open.delete(id);
    }
  }
}
