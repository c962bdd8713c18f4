// Permits keep the calls of a tool or an adapter within its `limits`, across all runs and workers. A call waits for a
// permit before it starts, and returns it when it ends.
//
// One limiter decides each limit: a small workflow on Temporal (`temporal-limiter.ts`), or a variable where there is no
// worker (`limit.ts`). Calls do not ask it one by one, which would cost a round trip and some history each. They wait
// in their process's `PermitQueue` for that limit. Its `LimiterReporter` tells the limiter how many permits the process
// holds and wants in all, and the queue gives out those that the limiter grants.
//
// On a worker, a call that waits occupies an activity slot. So when permits are short, the queue keeps only a few
// activities and requeues the rest: they fail before any work has begun, and wait on the server (`worker-limits.ts`).
import { setTimeout as sleep } from "node:timers/promises";
import type { Limits } from "../../contracts/limiter.js";
import { type Limiter, LimiterReporter } from "./limiter-reporter.js";

/** The calls that one activity makes under a limit: a single call, or those of a batch. */
export interface CallGroup {
  /** One of the calls has had a permit, so the activity can no longer be requeued. */
  admitted: boolean;
  /** Aborts the calls that are waiting, so that the activity goes back to the server. */
  requeue(): void;
}

/** Gives a waiting call its permit. Under a rate, the call must still wait `delayMs` before it starts. */
type Waiter = (delayMs: number) => void;

/** The calls of this process that wait for one limit, or run under it. */
export class PermitQueue {
  private readonly waiting = new Map<CallGroup, Set<Waiter>>();
  private readonly reporter: LimiterReporter;
  private wanted = 0;
  private held = 0;
  /** The limiter last granted fewer permits than were asked for, and calls still wait. */
  private congested = false;

  /** `maxGroups` returns how many groups may stay in the queue while it is congested. */
  constructor(
    limiter: Limiter,
    private limits: Limits,
    private readonly maxGroups: () => number,
  ) {
    this.reporter = new LimiterReporter(limiter, {
      read: () => ({ limits: this.limits, holds: this.held, wants: this.wanted }),
      granted: (grant, asked) => {
        for (const delayMs of grant) this.admitNext(delayMs);
        this.congested = grant.length < asked && this.wanted > 0;
        this.requeueExcess();
      },
    });
  }

  get hasWaiters(): boolean {
    return this.waiting.size > 0;
  }

  async run<T>(group: CallGroup, limits: Limits, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    this.limits = limits;
    const delayMs = await this.acquire(group, signal);
    try {
      if (delayMs > 0) await sleep(delayMs, undefined, { signal });
      return await work();
    } finally {
      this.held--;
      this.reporter.reportSoon();
    }
  }

  private acquire(group: CallGroup, signal: AbortSignal): Promise<number> {
    return new Promise((resolve, reject) => {
      const waiters = this.waiting.get(group) ?? new Set();
      const dequeue = (): void => {
        signal.removeEventListener("abort", giveUp);
        waiters.delete(admit);
        if (waiters.size === 0) this.waiting.delete(group);
        this.wanted--;
      };
      const giveUp = (): void => {
        dequeue();
        if (this.wanted === 0) this.congested = false;
        reject(signal.reason);
      };
      const admit: Waiter = (delayMs) => {
        dequeue();
        this.held++;
        group.admitted = true;
        resolve(delayMs);
      };
      signal.addEventListener("abort", giveUp);
      this.waiting.set(group, waiters.add(admit));
      // The reporter of a congested queue is already polling, and its next report will count this call.
      if (++this.wanted === 1 || !this.congested) this.reporter.reportSoon();
      this.requeueExcess();
    });
  }

  /** Serves the groups in rotation, so that a large batch does not delay a single call. */
  private admitNext(delayMs: number): void {
    const [[group, waiters] = []] = this.waiting;
    if (group === undefined || waiters === undefined) return;
    this.waiting.delete(group);
    this.waiting.set(group, waiters);
    const [admit] = waiters;
    admit?.(delayMs);
  }

  private requeueExcess(): void {
    if (!this.congested || this.waiting.size <= this.maxGroups()) return;
    for (const group of [...this.waiting.keys()].reverse()) {
      if (!group.admitted && this.waiting.size > this.maxGroups()) group.requeue();
    }
  }
}
