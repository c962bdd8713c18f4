import type { ItemCounts } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { ItemRange } from "../children/protocol.js";
import type { ChildExecution } from "../execution/child-execution.js";
import { Window } from "./window.js";

/** One workflow's part of a fan-out. The workflow of the step itself has the whole range. */
export interface RangeState {
  range: ItemRange;
  window: Window;
  /** Kept up to date as items end. */
  counts: ItemCounts;
  /** Every item of the range has been given its slot. */
  onStarted?(): void;
  onFirstError?(error: unknown): void;
  /** More items have failed in a step with `maxFailures`. */
  onFailures?(latest: string | undefined): void;
}

/**
 * The state of a child whose work is a range of items. The child runs the items itself if they are few enough, and
 * otherwise divides them among children of its own. Either way it returns its slots once all its items have started.
 */
export class Shard implements RangeState {
  readonly window: Window;
  readonly counts: ItemCounts;
  latestFailure?: string;
  private returningSlots = false;

  constructor(
    private readonly execution: ChildExecution,
    readonly range: ItemRange,
  ) {
    this.window = new Window(range.slots, () => this.reportSpareSlots());
    this.counts = { total: range.items.length, succeeded: 0, failed: 0 };
  }

  readonly onStarted = (): void => {
    this.returningSlots = this.range.returnsSlots;
    if (this.window.free > 0) this.reportSpareSlots();
  };

  /** Tells the parent at once, so that other shards start no new item while this one waits for its own to stop. */
  readonly onFirstError = (error: unknown): void => {
    const { execution } = this;
    execution.reporter.stop();
    if (RunError.is(error) && this.range.shared)
      execution.tellParent({ type: "failing", from: execution.host.runId, error: error.toFailure() });
  };

  readonly onFailures = (latest: string | undefined): void => {
    this.latestFailure = latest;
    if (this.range.shared) this.execution.reporter.itemsFailed();
  };

  /** Takes the slots that no item of this range needs out of the window, for a report to return. */
  takeSpareSlots(): number {
    return this.returningSlots ? this.window.take(this.window.free) : 0;
  }

  private reportSpareSlots(): void {
    if (this.returningSlots) this.execution.reporter.slotsFreed(this.window.free * 32 >= this.range.window);
  }
}
