// A run with a cap has one ledger, which counts what its model calls have spent and reserved. Before a call is sent it
// reserves its worst-case cost, and afterwards it settles at the real cost, so that calls on any number of workers
// cannot pass the cap together. The ledger is a small workflow on Temporal (`temporal-ledgers.ts`), and an object in
// memory otherwise. Its rules are in `contracts/agents/ledger.ts`. A named budget is one more ledger, which runs share.
//
// Handlers talk to the ledger, and not workflow code, so that none of this enters the run's history. All of a process's
// calls on one ledger share a `LedgerClient`, which sends their entries in batches, one batch at a time.
//
// The ledger answers "wait" to a reservation that may fit once others have settled. The client then asks again after
// each settlement of its own, and polls for those of other workers. Only `maxWaiting` calls wait like that. Any more
// get the answer "wait" back, and their workflow sleeps and tries again.
import { type Account, type LedgerEntry, type LedgerResult, ledgerId } from "../../../contracts/agents/budget.js";
import { Batcher } from "../../batcher.js";

/** Where a host keeps the ledgers of its runs. */
export interface Ledgers {
  post(account: Account, entries: LedgerEntry[]): Promise<LedgerResult[]>;
  /** How many calls may wait in this process for one ledger. On a worker, each occupies an activity slot. */
  maxWaiting: number;
}

/** How soon a waiting call learns of a settlement that another worker made. */
const POLL_MS = 500;

/** Sends this process's entries to one ledger. */
export class LedgerClient {
  users = 0;
  private readonly batcher: Batcher<LedgerEntry, LedgerResult>;
  private readonly sleepers: (() => void)[] = [];
  private waitingCalls = 0;
  private readonly maxWaiting: number;
  private poll?: NodeJS.Timeout;

  constructor(ledgers: Ledgers, account: Account) {
    this.batcher = new Batcher((entries) => ledgers.post(account, entries));
    this.maxWaiting = ledgers.maxWaiting;
  }

  post(entry: LedgerEntry): Promise<LedgerResult> {
    const result = this.batcher.add(entry);
    // A settlement may free some budget, so the waiting calls ask again, right after it.
    if (entry.type === "settle") this.wake();
    return result;
  }

  /** Posts a reservation until the answer is not "wait". Returns "wait" only at `deadline`, or if too many calls wait. */
  async reserve(entry: LedgerEntry, signal: AbortSignal, deadline = Number.POSITIVE_INFINITY): Promise<LedgerResult> {
    let result = await this.post(entry);
    if (result.type !== "wait" || this.waitingCalls >= this.maxWaiting) return result;
    this.waitingCalls++;
    try {
      while (result.type === "wait" && Date.now() < deadline) {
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
}

/** Keeps one client for each ledger, for as long as some call uses it. */
export class LedgerClients {
  private readonly open = new Map<string, LedgerClient>();

  constructor(private readonly ledgers: Ledgers) {}

  post(account: Account, entry: LedgerEntry): Promise<LedgerResult> {
    return this.use(account, (ledgerClient) => ledgerClient.post(entry));
  }

  async use<T>(account: Account, work: (ledgerClient: LedgerClient) => Promise<T>): Promise<T> {
    const id = "key" in account ? `named ${account.key}` : `run ${ledgerId(account)}`;
    const ledgerClient = this.open.get(id) ?? new LedgerClient(this.ledgers, account);
    this.open.set(id, ledgerClient);
    ledgerClient.users++;
    try {
      return await work(ledgerClient);
    } finally {
      if (--ledgerClient.users === 0) this.open.delete(id);
    }
  }
}
