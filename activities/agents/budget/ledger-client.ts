import { setImmediate } from "node:timers/promises";
import { type Budget, type LedgerEntry, type LedgerResult, ledgerId } from "../../../contracts/agents/budget.js";
import { Ledger, newLedger } from "../../../contracts/agents/ledger.js";

/** Where a host keeps the ledgers of its runs. */
export interface Ledgers {
  post(budget: Budget, entries: LedgerEntry[]): Promise<LedgerResult[]>;
  /** How many calls of one run may wait here for the budget. On a worker, each of them holds an activity's slot. */
  seats: number;
}

/** For the in-process host, whose handlers serve one run. */
export function memoryLedgers(): Ledgers {
  let ledger: Ledger | undefined;
  return {
    seats: 1_000,
    async post({ cap }, entries) {
      ledger ??= new Ledger(newLedger(cap));
      return ledger.post(entries, Date.now());
    },
  };
}

/** How soon a waiting call learns of a settlement that another worker made. */
const POLL_MS = 500;

const LARGEST_BATCH = 500;

/** This process's window on one ledger. It keeps one batch of entries in flight, however many calls there are. */
export class LedgerClient {
  users = 0;
  private readonly queue: { entry: LedgerEntry; resolve(ruling: LedgerResult): void; reject(error: unknown): void }[] =
    [];
  private readonly waiting: (() => void)[] = [];
  private seated = 0;
  private posting = false;
  private poll?: NodeJS.Timeout;

  constructor(
    private readonly ledgers: Ledgers,
    private readonly budget: Budget,
  ) {}

  post(entry: LedgerEntry): Promise<LedgerResult> {
    const ruling = new Promise<LedgerResult>((resolve, reject) => this.queue.push({ entry, resolve, reject }));
    // Those who wait ask again behind the settlement, which may have made room.
    if (entry.type === "settle") this.wake();
    void this.flush();
    return ruling;
  }

  /** Waits for a ruling other than "wait", unless every seat is taken. */
  async reserve(entry: LedgerEntry, signal: AbortSignal): Promise<LedgerResult> {
    let ruling = await this.post(entry);
    if (ruling.type !== "wait" || this.seated >= this.ledgers.seats) return ruling;
    this.seated++;
    try {
      while (ruling.type === "wait") {
        await this.nextChance();
        signal.throwIfAborted();
        ruling = await this.post(entry);
      }
      return ruling;
    } finally {
      this.seated--;
    }
  }

  private nextChance(): Promise<void> {
    this.poll ??= setTimeout(() => this.wake(), POLL_MS);
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  private wake(): void {
    clearTimeout(this.poll);
    this.poll = undefined;
    for (const resolve of this.waiting.splice(0)) resolve();
  }

  private async flush(): Promise<void> {
    if (this.posting) return;
    this.posting = true;
    while (this.queue.length > 0) {
      // Gathers what the same turn of the event loop still adds.
      await setImmediate();
      const batch = this.queue.splice(0, LARGEST_BATCH);
      try {
        const rulings = await this.ledgers.post(
          this.budget,
          batch.map(({ entry }) => entry),
        );
        for (const [index, { resolve }] of batch.entries()) resolve(rulings[index] as LedgerResult);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.posting = false;
  }
}

/** Keeps a teller for each ledger, for as long as some call uses it. */
export class LedgerClients {
  private readonly open = new Map<string, LedgerClient>();

  constructor(private readonly ledgers: Ledgers) {}

  async use<T>(budget: Budget, work: (teller: LedgerClient) => Promise<T>): Promise<T> {
    const id = ledgerId(budget);
    const teller = this.open.get(id) ?? new LedgerClient(this.ledgers, budget);
    this.open.set(id, teller);
    teller.users++;
    try {
      return await work(teller);
    } finally {
      if (--teller.users === 0) this.open.delete(id);
    }
  }
}
