import type { CancellationToken } from "../cancellation.js";
import type { RunMessage } from "../children/protocol.js";
import type { RunContext } from "../context.js";
import type { Execution } from "./execution.js";

/**
 * Keeps a workflow from starting steps while its run is paused. What has begun goes on: calls, timers and gates.
 *
 * A client pauses the root. Each workflow tells its open children of a change, and a child that starts later has the
 * state in its argument. A cancellation ends the pause, so that compensations and `finally` can run.
 *
 * An upgrade holds a run in the same way. A hold also keeps back answers and timers, so that nothing changes once the
 * calls have ended, and it does not show in the run's status.
 */
export class Pause {
  private readonly waiting = new Set<() => void>();
  #paused = false;
  #held = false;

  constructor(private readonly execution: Execution) {}

  /** The workflow is paused, or held. */
  get on(): boolean {
    return this.#paused || this.#held;
  }

  get paused(): boolean {
    return this.#paused;
  }

  get held(): boolean {
    return this.#held;
  }

  set(paused: boolean): void {
    if (paused === this.#paused || (paused && this.stopping)) return;
    this.#paused = paused;
    this.changed({ type: "pause", paused });
    this.execution.notify("statusChanged");
  }

  hold(held: boolean): void {
    if (held === this.#held || (held && this.stopping)) return;
    this.#held = held;
    this.changed({ type: "hold", held });
    if (!held) this.execution.released();
  }

  end(): void {
    this.set(false);
    this.hold(false);
  }

  /** Resolves once the workflow is neither paused nor held, or throws `Cancelled`. */
  async wait({ cancellation }: Pick<RunContext, "cancellation">): Promise<void> {
    while (this.on) await cancellation.wait<void>((wake) => void this.waiting.add(wake));
  }

  /** Resolves once the workflow is not held, or throws `Cancelled`. */
  async released({ cancellation }: Pick<RunContext, "cancellation">): Promise<void> {
    while (this.#held) await cancellation.wait<void>((wake) => void this.waiting.add(wake));
  }

  /** Calls `act` at once, or else as the hold ends, unless the token is cancelled first. */
  unlessHeld(cancellation: CancellationToken, act: () => void): void {
    if (this.#held) this.released({ cancellation }).then(act, () => {});
    else act();
  }

  /** Waits between two steps of the list at `ctx`, where a checkpoint may be taken meanwhile. */
  rest({ cancellation, frame }: RunContext): Promise<void> {
    return cancellation.within((resting) => {
      frame?.rest(resting);
      return this.wait({ cancellation: resting });
    });
  }

  private get stopping(): boolean {
    const { cancellation, lifecycle } = this.execution;
    return cancellation.cancelled || lifecycle.ending !== undefined;
  }

  private changed(message: RunMessage): void {
    const { children, outbox } = this.execution;
    // A message could overtake a child's cancellation, and let it start a step. That child ends its pause by itself.
    for (const id of children.uncancelledIds()) outbox.post(id, message);
    for (const wake of this.waiting) wake();
    this.waiting.clear();
  }
}
