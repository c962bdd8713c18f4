// Where work runs side by side, timing decided how far each part had come when a failure, a winner, a timeout or a
// cancellation cut it short. A backtest has no such timing. So it holds each cut back until every part has repeated all
// that it had done, and waits at a step that has no record. The cut that the old run had then comes first.
import type { PastRun } from "../../contracts/backtest.js";
import { Cancelled, type Failure, RunError } from "../../contracts/errors.js";
import type { RunContext } from "../../workflows/context.js";
import { Ended } from "../../workflows/ended.js";
import type { Cut } from "../../workflows/host.js";
import type { RecordedSteps } from "./recorded-steps.js";

/** Of the cuts of one piece of work, that with the lowest rank comes first. */
const RANKS = { newFailure: 0, recorded: 1, other: 2, deadline: 3 } as const;

export interface HeldCut {
  ctx: RunContext;
  rank: number;
  /** The old run had this cut. */
  recorded: boolean;
  deadline?: number;
  release(): void;
}

const errorIn = (thrown: unknown): unknown => (thrown instanceof Ended ? thrown.result : thrown);

export class Cuts {
  private held: HeldCut[] = [];

  constructor(
    private readonly past: PastRun,
    private readonly steps: RecordedSteps,
  ) {}

  /** Resolves when the cut is to take effect. A timeout that the old run did not meet never does. */
  hold(ctx: RunContext, cut: Cut): Promise<void> {
    return new Promise((release) => {
      if ("deadline" in cut) {
        if (this.timedOut(ctx.path)) this.holdDeadline(ctx, cut.deadline, release);
      } else if (Cancelled.is(cut.thrown)) release();
      else {
        const rank = this.rankOf(ctx, cut);
        this.held.push({ ctx, rank, recorded: rank === RANKS.recorded, release });
      }
    });
  }

  holdDeadline(ctx: RunContext, deadline: number, release: () => void): void {
    this.held.push({ ctx, rank: RANKS.deadline, recorded: true, deadline, release });
  }

  /** Takes out the next cut, with those that it beats. One inside other work comes before any of that work's own. */
  takeNext(): HeldCut | undefined {
    const [first, ...others] = this.held
      .filter(({ ctx, deadline }) => deadline === undefined || !ctx.cancellation.cancelled)
      .sort((a, b) => b.ctx.path.length - a.ctx.path.length || a.rank - b.rank);
    this.held = others.filter(({ ctx }) => ctx !== first?.ctx);
    const together = [first, ...others.filter(({ ctx }) => ctx === first?.ctx)];
    const release = (): void => {
      for (const cut of together) cut?.release();
    };
    return first && { ...first, release };
  }

  /** Takes out a deadline that had passed when a workflow's own step at `ctx` ended. A call may outlast its cancellation. */
  takePassed({ execution, depth }: RunContext): HeldCut | undefined {
    const now = execution.host.now();
    const hasPassed = ({ ctx, deadline = Infinity }: HeldCut): boolean =>
      ctx.execution === execution && ctx.depth === depth && deadline <= now;
    const index = this.held.findIndex(hasPassed);
    return index === -1 ? undefined : this.held.splice(index, 1)[0];
  }

  private failureAt(path: string): Failure | undefined {
    return path === "" ? this.past.ended.error : this.steps.at(path)?.failure;
  }

  private timedOut(path: string): boolean {
    const { code, message = "", step = path } = this.failureAt(path) ?? {};
    return code === "timeout" && step === path && message.includes("did not finish within");
  }

  private rankOf({ path, execution }: RunContext, cut: Exclude<Cut, { deadline: number }>): number {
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
