import { workflowInfo } from "@temporalio/workflow";
import type { RunContext } from "../../context.js";
import type { FixedClock } from "../../fixed-clock.js";
import { callLimitMs, outcomeWithin, outcomeWithinHeap, tooLarge, tooSlow } from "./limited-call.js";
import { awaited, isAsync, type Outcome, type RecordedOutcome, toRecorded } from "./outcome.js";
import { addLoad, realTime, unfinished } from "./thread.js";

/** Calls are made for this long at a time, and then the other workflows of the thread have their turn. */
const SLICE_MS = 250;

export interface Call {
  ctx: RunContext;
  field: string;
  call(): unknown;
  clock: FixedClock;
  /** Set once the call has been made in this process. */
  made?: { outcome: Outcome; recorded: RecordedOutcome; ms: number };
}

const nameOf = ({ ctx, field }: Call): string => `${workflowInfo().runId}\n${ctx.path}\n${field}`;

function refuseTimer(): never {
  throw new Error("setTimeout cannot be used in a selector. Use a sleep step, or a tool.");
}

/**
 * Makes calls one after another, each within the limit, until its time is up. A replay does not do this, so it must
 * leave no command: `setTimeout` is refused until the slice ends.
 */
export class Slice {
  private readonly outcomes: RecordedOutcome[] = [];
  private readonly setTimeout = globalThis.setTimeout;
  private running?: Call;

  constructor(
    calls: readonly Call[],
    isLate: () => boolean,
    private readonly watchesHeap: boolean,
  ) {
    Object.assign(globalThis, { setTimeout: refuseTimer });
    void this.makeAll(calls, isLate);
  }

  /** Call this once all else has come to rest. Returns the outcomes of the first calls, in their order. */
  end(): RecordedOutcome[] {
    Object.assign(globalThis, { setTimeout: this.setTimeout });
    // Nothing is left that could end an async call which is still waiting.
    if (this.running !== undefined) this.finish(this.running, { error: tooSlow(this.running.field) }, 0);
    return this.outcomes;
  }

  private async makeAll(calls: readonly Call[], isLate: () => boolean): Promise<void> {
    const endsAt = realTime() + SLICE_MS;
    for (const call of calls) {
      if (call.made !== undefined) {
        this.outcomes.push(call.made.recorded);
        continue;
      }
      const startedAt = realTime();
      if (startedAt > endsAt || isLate()) return;
      const outcome = this.start(call);
      const ended = await awaited(outcome);
      if (this.running !== call) return;
      addLoad(startedAt, realTime());
      this.finish(call, ended, realTime() - startedAt, isAsync(outcome));
    }
  }

  private start(call: Call): Outcome {
    const name = nameOf(call);
    const wasStopped = unfinished.has(name);
    unfinished.add(name);
    this.running = call;
    const within = this.watchesHeap ? outcomeWithinHeap : outcomeWithin;
    const outcome = wasStopped ? undefined : within(callLimitMs(), call.call, call.clock);
    if (outcome === "memory") return { error: tooLarge(call.field) };
    return outcome ?? { error: tooSlow(call.field) };
  }

  private finish(call: Call, outcome: Outcome, ms: number, wasAsync = false): void {
    unfinished.delete(nameOf(call));
    this.running = undefined;
    // What follows an `await` has no fixed clock, and might give another result on replay, so any size is worth recording.
    call.made = { outcome, ms, recorded: toRecorded(outcome, call.ctx, wasAsync ? Number.POSITIVE_INFINITY : ms) };
    this.outcomes.push(call.made.recorded);
  }
}
