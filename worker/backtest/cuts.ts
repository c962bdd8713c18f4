// Where work runs side by side, timing decided how far each part had come when a failure, a winner, a timeout or a
// cancellation cut it short. A backtest has no such timing. So it holds each cut back until every part has repeated all
// that it had done, and waits at a step that has no record. The cut that the old run had then comes first.
import type { PastRun, PastStep } from "../../contracts/backtest.js";
import { Cancelled, type Failure, RunError } from "../../contracts/errors.js";
import type { RunContext } from "../../workflows/context.js";
import { Ended } from "../../workflows/ended.js";
import type { Cut } from "../../workflows/host.js";
import type { RecordedSteps } from "./recorded-steps.js";

/** Of the cuts of one piece of work, that with the lowest rank comes first. */
const RANKS = { newFailure: 0, recorded: 1, other: 2, outside: 3 } as const;

export interface HeldCut {
  ctx: RunContext;
  rank: number;
  /** The old run had this cut. */
  recorded: boolean;
  release(): void;
}

const errorIn = (thrown: unknown): unknown => (thrown instanceof Ended ? thrown.result : thrown);

export class Cuts {
  private held: HeldCut[] = [];
  private readonly overdue: (() => void)[] = [];
  /** The workflows that had seen their cut by the time that a step which has been repeated in them ended. */
  private readonly passed = new Set<string>();
  /** The steps that met the old run's cap, and wait to fail so again. */
  private readonly capped: (() => void)[] = [];
  private readonly cutAt: Map<string, number>;

  constructor(
    private readonly past: PastRun,
    private readonly steps: RecordedSteps,
  ) {
    this.cutAt = new Map(past.cutAt);
  }

  /** Resolves when the cut is to take effect. A timeout that the old run did not meet never does. */
  hold(ctx: RunContext, cut: Cut): Promise<void> {
    return new Promise((release) => {
      if ("timeout" in cut) {
        if (this.timedOut(ctx.path)) this.holdOutside(ctx, release);
      } else if (Cancelled.is(cut.thrown)) release();
      else {
        const rank = this.rankOf(ctx, cut);
        this.held.push({ ctx, rank, recorded: rank === RANKS.recorded, release });
      }
    });
  }

  /** Holds a timeout or a cancellation that the old run had. */
  holdOutside(ctx: RunContext, release: () => void): void {
    this.held.push({ ctx, rank: RANKS.outside, recorded: true, release });
  }

  /** Takes out the next cut, with those that it beats. One inside other work comes before any of that work's own. */
  takeNext(): HeldCut | undefined {
    const [first, ...others] = this.held
      .filter(({ ctx, rank }) => rank !== RANKS.outside || !ctx.cancellation.cancelled)
      .sort((a, b) => b.ctx.path.length - a.ctx.path.length || a.rank - b.rank);
    this.held = others.filter(({ ctx }) => ctx !== first?.ctx);
    const together = [first, ...others.filter(({ ctx }) => ctx === first?.ctx)];
    const release = (): void => {
      for (const cut of together) cut?.release();
    };
    return first && { ...first, release };
  }

  /**
   * Is waited for before a recorded outcome is given. A failure at the cap has a fan-out skip the items that have not begun,
   * so it too waits until all those have begun that had.
   */
  async beforeOutcome({ execution }: RunContext, { at, failure }: PastStep): Promise<void> {
    if (failure?.code === "budget_exceeded") await new Promise<void>((resume) => this.capped.push(resume));
    for (const id of [...execution.lineage, execution.host.runId])
      if (at >= (this.cutAt.get(id) ?? Infinity)) this.passed.add(id);
  }

  /** Lets the first step fail that has met the cap. Returns whether there was one. */
  resumeCapped(): boolean {
    const resume = this.capped.shift();
    resume?.();
    return resume !== undefined;
  }

  /**
   * Is waited for after each step. A call may outlast its cancellation, and the old run then began nothing after it, not
   * even a step that leaves no record. So this waits for the cut, if the step's workflow had seen that by now.
   */
  async afterStep({ execution, cancellation }: RunContext): Promise<void> {
    const { host, nonCancellable } = execution;
    if (cancellation === nonCancellable || !this.passed.has(host.runId)) return;
    await new Promise<void>((resume) => {
      this.overdue.push(resume);
      cancellation.onCancel(resume);
    });
  }

  /** Lets go on the steps that wait for a cut which the new code does not make. Returns whether there may have been any. */
  resumeOverdue(): boolean {
    const overdue = this.overdue.splice(0);
    for (const resume of overdue) resume();
    return overdue.length > 0;
  }

  private failureAt(path: string): Failure | undefined {
    return path === "" ? this.past.ended.error : this.steps.at(path)?.failure;
  }

  private timedOut(path: string): boolean {
    const { code, message = "", step = path } = this.failureAt(path) ?? {};
    return code === "timeout" && step === path && message.includes("did not finish within");
  }

  private rankOf({ path, execution }: RunContext, cut: Exclude<Cut, { timeout: true }>): number {
    const error = errorIn(cut.thrown);
    const verdict = "branch" in cut ? this.steps.at(`${path}/#winner`) : undefined;
    const { winner } = (verdict?.entry?.output.wire ?? {}) as { winner?: string };
    if (!RunError.is(error)) return !("branch" in cut) || cut.branch === winner ? RANKS.recorded : RANKS.other;

    const { step = path, code } = error;
    const old = this.failureAt(path);
    // An older run's record of a step has the reason of the failure inside it, and not the place.
    const isOld = (old?.step === undefined ? old?.message === error.reason : old.step === step) && old?.code === code;
    if (isOld || this.past.ended.error?.step === step) return RANKS.recorded;
    // The new code has broken a branch that would otherwise have lost.
    const isNew = winner !== undefined && !this.steps.hasFailedAt(step) && execution.host.now() < (verdict?.at ?? 0);
    return isNew ? RANKS.newFailure : RANKS.other;
  }
}
