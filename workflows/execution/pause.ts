import type { RunContext } from "../context.js";
import type { Execution } from "./execution.js";

/**
 * Keeps a workflow from starting steps while its run is paused. What has begun goes on: calls, timers and gates.
 *
 * A client pauses the root. Each workflow tells its open children of a change, and a child that starts later has the
 * state in its argument. A cancellation ends the pause, so that compensations and `finally` can run.
 */
export class Pause {
  private readonly waiting = new Set<() => void>();
  private paused = false;

  constructor(private readonly execution: Execution) {}

  get on(): boolean {
    return this.paused;
  }

  set(paused: boolean): void {
    const { execution } = this;
    const stopping = execution.cancellation.cancelled || execution.lifecycle.ending !== undefined;
    if (paused === this.paused || (paused && stopping)) return;
    this.paused = paused;
    // A message could overtake a child's cancellation, and let it start a step. That child ends its pause by itself.
    for (const id of execution.children.uncancelledIds()) execution.outbox.post(id, { type: "pause", paused });
    for (const wake of this.waiting) wake();
    this.waiting.clear();
    execution.notify("statusChanged");
  }

  /** Resolves once the workflow is not paused, or throws `Cancelled`. */
  async wait({ cancellation }: Pick<RunContext, "cancellation">): Promise<void> {
    while (this.paused) await cancellation.wait<void>((wake) => void this.waiting.add(wake));
  }

  /** Waits between two steps of the list at `ctx`, where a checkpoint may be taken meanwhile. */
  rest({ cancellation, frame }: RunContext): Promise<void> {
    return cancellation.within((resting) => {
      frame?.rest(resting);
      return this.wait({ cancellation: resting });
    });
  }
}
