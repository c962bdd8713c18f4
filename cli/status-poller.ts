import type { ClientContext } from "../client/context.js";
import { describeRun, isOpen } from "../client/describe-run.js";
import { status } from "../client/status.js";
import type { Envelope } from "../contracts/envelope.js";

/** A run that keeps changing is queried at most this often, by how long it has been followed. */
const BUSY = { shareOfAge: 1 / 20, longestMs: 2000 };

/** A run that does not change may have lost its worker, so it is queried too, after twice as long each time. */
const QUIET_MS = { shortest: 4000, longest: 30_000 };

const STALLED_MS = 2000;

/**
 * Reads one run's envelope again and again, with few queries. Temporal Cloud bills a query, and it takes the worker's
 * time. But an envelope changes only when history grows, and the server tells history's length for nothing.
 */
export class StatusPoller {
  private readonly began = Date.now();
  private quietMs = QUIET_MS.shortest;
  private last?: { envelope: Envelope; position: string; at: number };

  constructor(
    private readonly context: ClientContext,
    private readonly runId: string,
  ) {}

  /** Returns the envelope, or `undefined` if the run has changed and it is too soon for another query. */
  read(): Promise<Envelope | undefined> {
    const { context, runId, last } = this;
    return context.call(async () => {
      const run = await describeRun(context, runId);
      const position = `${run.runId} ${run.historyLength}`;
      const changed = position !== last?.position;
      if (last !== undefined && isOpen(run) && Date.now() - last.at < this.pauseMs(changed))
        return changed ? undefined : last.envelope;

      this.quietMs = changed ? QUIET_MS.shortest : Math.min(2 * this.quietMs, QUIET_MS.longest);
      const envelope = await status(context, runId);
      this.last = { envelope, position, at: Date.now() };
      return envelope;
    });
  }

  private pauseMs(changed: boolean): number {
    if (changed) return Math.min((Date.now() - this.began) * BUSY.shareOfAge, BUSY.longestMs);
    return this.last?.envelope.status === "stalled" ? STALLED_MS : this.quietMs;
  }
}
