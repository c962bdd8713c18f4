import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { type Grant, type LimiterReport, RENEWAL_MS } from "../../contracts/limiter.js";

/** Whatever decides a limit. */
export interface Limiter {
  /** Returns `undefined` if the limiter could not be reached. */
  report(report: LimiterReport): Promise<Grant | undefined>;
  /** Has the holder's lease renewed while the event loop is blocked, until the returned function is called. */
  keepLease?(holder: string): () => void;
}

interface Demand {
  read(): Pick<LimiterReport, "limits" | "holds" | "wants">;
  granted(grant: Grant, asked: number): void;
}

/**
 * How soon a process that wants permits asks again. `longest` must be less than the time that the limiter books starts
 * ahead (`HORIZON_MS`), or calls would start more slowly than their rate allows.
 */
const POLL_MS = { first: 20, longest: 200, afterFailure: 1_000 };

/**
 * Tells a limiter how many permits this process holds and wants, with at most one report in flight. It polls while
 * calls wait, renews the lease while calls run, and stops when there are none.
 */
export class LimiterReporter {
  private readonly holder = randomUUID();
  private serial = 0;
  private running = false;
  private changed = false;
  private wake?: () => void;

  constructor(
    private readonly limiter: Limiter,
    private readonly demand: Demand,
  ) {}

  /** Call this when the demand has changed. */
  reportSoon(): void {
    this.changed = true;
    this.wake?.();
    if (!this.running) void this.run();
  }

  private async run(): Promise<void> {
    this.running = true;
    const release = this.limiter.keepLease?.(this.holder);
    for (let pollMs = POLL_MS.first; ; ) {
      // Waits a tick, so that calls which arrive together share one report.
      await setImmediate();
      this.changed = false;
      const report = { holder: this.holder, serial: ++this.serial, ...this.demand.read() };
      const grant = await this.limiter.report(report);
      this.demand.granted(grant ?? [], report.wants);

      const { holds, wants } = this.demand.read();
      // A permit that came for a call which has since given up is returned at once.
      if (this.changed || (grant !== undefined && holds < report.holds + grant.length)) continue;
      // Even if this last report was lost, the limiter takes the permits back when the lease expires.
      if (holds + wants === 0) break;
      pollMs = grant?.length ? POLL_MS.first : Math.min(pollMs * 1.5, POLL_MS.longest);
      await this.pause(grant === undefined ? POLL_MS.afterFailure : wants > 0 ? pollMs : RENEWAL_MS);
    }
    release?.();
    this.running = false;
  }

  private pause(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
