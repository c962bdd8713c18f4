import { setTimeout as sleep } from "node:timers/promises";
import type { Limits } from "../../contracts/limiter.js";
import { type Limiter, Pump } from "./pump.js";

/** One attempt's calls under a limit: one call, or those of a batch. */
export interface Party {
  /** Once a call has been let through, the attempt can no longer be handed back. */
  admitted: boolean;
  /** Makes its waiting calls give up. */
  turnAway(): void;
}

type Waiter = (delayMs: number) => void;

/** The calls of this process that wait for one limit, or run under it. */
export class PermitQueue {
  private readonly waiting = new Map<Party, Set<Waiter>>();
  private readonly pump: Pump;
  private wants = 0;
  private holds = 0;
  private congested = false;

  /** `seats` says how many parties may stay while the limit is short of permits. */
  constructor(
    limiter: Limiter,
    private limits: Limits,
    private readonly seats: () => number,
  ) {
    this.pump = new Pump(limiter, {
      read: () => ({ limits: this.limits, holds: this.holds, wants: this.wants }),
      granted: (grant, asked) => {
        for (const delayMs of grant) this.admitNext(delayMs);
        this.congested = grant.length < asked && this.wants > 0;
        this.shed();
      },
    });
  }

  get parties(): number {
    return this.waiting.size;
  }

  async run<T>(party: Party, limits: Limits, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    this.limits = limits;
    const delayMs = await this.permit(party, signal);
    try {
      if (delayMs > 0) await sleep(delayMs, undefined, { signal });
      return await work();
    } finally {
      this.holds--;
      this.pump.nudge();
    }
  }

  private permit(party: Party, signal: AbortSignal): Promise<number> {
    return new Promise((resolve, reject) => {
      const waiters = this.waiting.get(party) ?? new Set();
      const leave = (): void => {
        signal.removeEventListener("abort", giveUp);
        waiters.delete(admit);
        if (waiters.size === 0) this.waiting.delete(party);
        this.wants--;
      };
      const giveUp = (): void => {
        leave();
        if (this.wants === 0) this.congested = false;
        reject(signal.reason);
      };
      const admit: Waiter = (delayMs) => {
        leave();
        this.holds++;
        party.admitted = true;
        resolve(delayMs);
      };
      signal.addEventListener("abort", giveUp);
      this.waiting.set(party, waiters.add(admit));
      // Only the first is news to the limiter, and a pump that is asking already will mention the rest.
      if (++this.wants === 1 || !this.congested) this.pump.nudge();
      this.shed();
    });
  }

  /** Parties take turns, so that a large batch does not hold up a single call. */
  private admitNext(delayMs: number): void {
    const [[party, waiters] = []] = this.waiting;
    if (party === undefined || waiters === undefined) return;
    this.waiting.delete(party);
    this.waiting.set(party, waiters);
    const [admit] = waiters;
    admit?.(delayMs);
  }

  private shed(): void {
    if (!this.congested || this.waiting.size <= this.seats()) return;
    for (const party of [...this.waiting.keys()].reverse()) {
      if (!party.admitted && this.waiting.size > this.seats()) party.turnAway();
    }
  }
}
