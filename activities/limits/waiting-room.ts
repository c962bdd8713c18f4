import { setMaxListeners } from "node:events";
import type { Context } from "@temporalio/activity";
import { limiterWire } from "../../contracts/limiter.js";
import { FaultError } from "../handler.js";
import type { Limit, Throttle } from "./limit.js";
import { type Party, PermitQueue } from "./permit-queue.js";
import { temporalLimiter } from "./temporal-limiter.js";

/** The part of a worker's activity slots that calls may fill by waiting. */
const SHARE_OF_SLOTS = 0.25;

/** One activity's dealings with the limit that it is under, if it is under one. */
export interface Visit {
  throttle: Throttle;
  /** It met a limit, and none of its work began. So it can be handed back, whatever its handler made of that. */
  unstarted(): boolean;
}

/** Where a worker's activities wait for their limits. Each holds a slot meanwhile, so there are few seats. */
export class WaitingRoom {
  private readonly lines = new Map<string, PermitQueue>();

  constructor(private readonly slots: number) {}

  /** `taskQueue` is that of the run, which a worker with drivers alone does not serve itself. */
  visit(context: Context, taskQueue: string): Visit {
    let party: (Party & { signal: AbortSignal }) | undefined;
    let started = false;
    return {
      unstarted: () => party !== undefined && !started,
      throttle: (limit, work) => {
        party ??= partyOf(context);
        return this.lineFor(context, taskQueue, limit).run(party, limit.limits, party.signal, () => {
          started = true;
          return work();
        });
      },
    };
  }

  private lineFor(context: Context, taskQueue: string, { key, limits }: Limit): PermitQueue {
    const name = JSON.stringify([taskQueue, key]);
    const line =
      this.lines.get(name) ?? new PermitQueue(temporalLimiter(context, taskQueue, key), limits, () => this.seats());
    this.lines.set(name, line);
    return line;
  }

  /** Shared evenly, so that one long line does not leave the others with none. */
  private seats(): number {
    const inUse = [...this.lines.values()].filter(({ parties }) => parties > 0).length;
    return Math.max(1, Math.floor((this.slots * SHARE_OF_SLOTS) / inUse));
  }
}

function partyOf({ cancellationSignal, info }: Context): Party & { signal: AbortSignal } {
  const controller = new AbortController();
  const turnAway = (): void =>
    controller.abort(new FaultError({ code: limiterWire.busy, message: "handed back", retryable: "no" }));
  setMaxListeners(0, controller.signal);
  cancellationSignal.addEventListener("abort", turnAway);
  // A local activity that waited would hold up its whole workflow.
  if (info.isLocal || cancellationSignal.aborted) turnAway();
  return { admitted: false, turnAway, signal: controller.signal };
}
