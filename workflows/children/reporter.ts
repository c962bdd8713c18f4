import { CancellationToken } from "../cancellation.js";
import type { Execution } from "../execution.js";

/** Free slots wait this long for company, and for the chance that the shard closes and frees them all. */
const SLOT_DELAY_MS = 200;

/** After this many reports the waits grow, so that a parent's history is bounded whatever its children do. */
const PROMPT_REPORTS = 24;

/** Tells a child's parent of its progress and returns its free slots, in few enough signals for any parent. */
export class ProgressReporter {
  /** Gives up the slots that this workflow no longer needs. */
  takeSlots?: () => number;
  /** Says only when it parks and when it goes on. */
  hushed = false;
  private timer?: { due: number; cancellation: CancellationToken };
  private sent = 0;
  private parked = false;
  private checking = false;
  private stopped = false;

  constructor(private readonly execution: Execution) {}

  /** Counts and costs are only for people to look at, so the older the workflow, the longer they may wait. */
  progressed(): void {
    if (this.hushed || this.timer !== undefined) return;
    this.reportWithin(Math.max(1_000, (this.execution.host.now() - this.execution.startedAt) / 5));
  }

  /** `many` says that the slots are a noticeable share of the window, which can happen only so often. */
  slotsFreed(many: boolean): void {
    const slowdown = many ? 1 : 2 ** Math.min(Math.max(0, this.sent - PROMPT_REPORTS) / 4, 12);
    this.reportWithin(SLOT_DELAY_MS * slowdown);
  }

  /** Reports once this workflow has begun, or has ceased, to wait only for gates. */
  checkParked(): void {
    const { execution } = this;
    if (this.checking || !(this.parked || execution.gated)) return;
    this.checking = true;
    void execution.host.settled().then(() => {
      this.checking = false;
      if (execution.parked !== this.parked) this.report();
    });
  }

  /** A parent that lends slots takes its child to be working again, until it hears otherwise. */
  takenForWorking(): void {
    this.parked = false;
    this.checkParked();
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancellation.cancel();
  }

  private reportWithin(ms: number): void {
    const { host } = this.execution;
    const due = host.now() + ms;
    if (this.stopped || (this.timer !== undefined && this.timer.due <= due)) return;
    this.timer?.cancellation.cancel();
    this.timer = { due, cancellation: new CancellationToken() };
    host.sleep(ms, "report progress", this.timer.cancellation).then(
      () => this.report(),
      () => {},
    );
  }

  private report(): void {
    if (this.stopped) return;
    this.timer?.cancellation.cancel();
    this.timer = undefined;
    const { execution } = this;
    const progress = execution.progress();
    const slots = this.takeSlots?.() || undefined;
    if (slots !== undefined) this.sent++;
    this.parked = progress.parked === true;
    execution.tellParent({ type: "progress", from: execution.host.runId, progress, slots });
  }
}
