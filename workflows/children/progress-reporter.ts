import { CancellationToken } from "../cancellation.js";
import type { ChildExecution } from "../execution/child-execution.js";
import type { Observer } from "../execution/observer.js";

/** A shard waits this long before it returns free slots, so that one signal returns many, or its closing returns all. */
const SLOT_DELAY_MS = 200;
/** After this many returns of slots the waits grow, so that the parent's history is bounded whatever its children do. */
const RETURNS_BEFORE_BACKOFF = 24;

const slowdownAfter = (reports: number): number => 2 ** Math.min(Math.max(0, reports - RETURNS_BEFORE_BACKOFF) / 4, 12);

/**
 * Tells a child's parent how the child is doing: its counts and spend, whether it is parked, and the slots that it no
 * longer needs. Each report is a signal in the parent's history, so reports are delayed and combined.
 */
export class ProgressReporter implements Observer {
  private timer?: { due: number; cancellation: CancellationToken };
  private slotReturns = 0;
  private failureReports = 0;
  private hasFailures = false;
  /** Whether the parent takes this child to be parked. */
  private parked = false;
  private checking = false;
  private stopped = false;

  constructor(
    private readonly execution: ChildExecution,
    /** A quiet child reports only that it has parked, and that it goes on. */
    private readonly quiet: boolean,
  ) {}

  /** Counts and costs are only for people to look at, so the older the workflow is, the longer they may wait. */
  totalsChanged(): void {
    if (this.quiet || this.timer !== undefined) return;
    this.reportWithin(Math.max(1_000, (this.execution.host.now() - this.execution.startedAt) / 5));
  }

  /** Reports at once if the child has parked, or has ceased to be parked. */
  workChanged(): void {
    const { execution } = this;
    if (this.checking || !(this.parked || execution.gated)) return;
    this.checking = true;
    void execution.host.settled().then(() => {
      this.checking = false;
      if (execution.parked !== this.parked) this.report();
    });
  }

  statusChanged(): void {
    this.workChanged();
  }

  /** `many` says that the slots are a large share of the window. That happens seldom enough to need no backoff. */
  slotsFreed(many: boolean): void {
    this.reportWithin(SLOT_DELAY_MS * (many ? 1 : slowdownAfter(this.slotReturns)));
  }

  /** The parent adds up the failures of all its shards, and must stop them soon once those are too many. */
  itemsFailed(): void {
    this.hasFailures = true;
    this.reportWithin(SLOT_DELAY_MS * slowdownAfter(this.failureReports));
  }

  /** A parent that sends slots takes its child to be working again, so a child that is still parked must say so. */
  slotsReceived(): void {
    this.parked = false;
    this.workChanged();
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancellation.cancel();
  }

  private reportWithin(ms: number): void {
    const due = this.execution.host.now() + ms;
    if (this.stopped || (this.timer !== undefined && this.timer.due <= due)) return;
    this.timer?.cancellation.cancel();
    this.timer = { due, cancellation: new CancellationToken() };
    this.execution.setTimer(ms, "report progress", this.timer.cancellation, () => this.report());
  }

  private report(): void {
    if (this.stopped) return;
    this.timer?.cancellation.cancel();
    this.timer = undefined;
    const { execution } = this;
    const progress = execution.progress();
    const slots = execution.shard?.takeSpareSlots() || undefined;
    if (slots !== undefined) this.slotReturns++;
    if (this.hasFailures) this.failureReports++;
    this.hasFailures = false;
    this.parked = progress.parked === true;
    execution.tellParent({ type: "progress", from: execution.host.runId, progress, slots });
  }
}
