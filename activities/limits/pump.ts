import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { type Grant, type LimiterReport, RENEWAL_MS } from "../../contracts/limiter.js";

/** Delivers a report to whatever decides the limit. It gives `undefined` if it could not. */
export type Limiter = (report: LimiterReport) => Promise<Grant | undefined>;

export interface Demand {
  read(): Pick<LimiterReport, "limits" | "holds" | "wants">;
  granted(grant: Grant, asked: number): void;
}

/** How soon a worker that waits asks again. The longest must stay within the horizon for a rate to be reached. */
const POLL_MS = { first: 20, longest: 200, afterFailure: 1_000 };

/** Keeps a limiter told of what this process holds and wants, with one report in flight however many calls there are. */
export class Pump {
  private readonly holder = randomUUID();
  private serial = 0;
  private running = false;
  private nudged = false;
  private wake?: () => void;

  constructor(
    private readonly limiter: Limiter,
    private readonly demand: Demand,
  ) {}

  /** The demand has changed. */
  nudge(): void {
    this.nudged = true;
    this.wake?.();
    if (!this.running) void this.run();
  }

  private async run(): Promise<void> {
    this.running = true;
    for (let pollMs = POLL_MS.first; ; ) {
      // Gathers what the same turn of the event loop still adds.
      await setImmediate();
      this.nudged = false;
      const report = { holder: this.holder, serial: ++this.serial, ...this.demand.read() };
      const grant = await this.limiter(report);
      this.demand.granted(grant ?? [], report.wants);

      const { holds, wants } = this.demand.read();
      // A permit may have come for a call that has since given up.
      if (this.nudged || (grant !== undefined && holds < report.holds + grant.length)) continue;
      // If this last report was lost, the lease ends by itself.
      if (holds + wants === 0) break;
      pollMs = grant?.length ? POLL_MS.first : Math.min(pollMs * 1.5, POLL_MS.longest);
      await this.pause(grant === undefined ? POLL_MS.afterFailure : wants > 0 ? pollMs : RENEWAL_MS);
    }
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
