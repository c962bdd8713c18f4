import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  continueAsNew,
  defineSignal,
  defineUpdate,
  ParentClosePolicy,
  patched,
  setHandler,
  sleep,
  startChild,
  workflowInfo,
} from "@temporalio/workflow";
import {
  type Budget,
  type ClosedLedger,
  type LedgerEntry,
  type LedgerResult,
  ledgerId,
  ledgerWire,
} from "../../contracts/agents/budget.js";
import { Ledger, type LedgerState, newLedger } from "../../contracts/agents/ledger.js";
import { internalWire } from "../../contracts/wire.js";
import { budgetOf } from "../agents/meter.js";
import type { RootExecution } from "../execution/root-execution.js";
import { INTERNAL } from "./descriptions.js";
import { signalled } from "./host.js";

/** Well short of Temporal's 2,000 updates, and few enough to replay quickly. */
const MESSAGES_BEFORE_CONTINUING = 400;

/** The ledger checks that its run is still open, at intervals that double from the first to the longest. */
const CHECK_MS = { first: 5_000, longest: 86_400_000 };

/**
 * Signals from a root to its ledger. `hold` adds runs that spend from it, `leave` takes one away, and `release` has
 * it end and return its state.
 */
const hold = defineSignal<[runIds: string[]]>(ledgerWire.hold);
const leave = defineSignal<[runId: string]>("perdure.ledger.leave");
const release = defineSignal("perdure.ledger.release");

/** While a ledger is being handed over it is not running, so a signal to it is tried again after these waits. */
const HOLD_RETRIES_MS = [100, 1_000, 10_000];

/** The runs that spend from a ledger, and its state. */
export type LedgerArgs = [holders: string[], state: LedgerState];

/** Holds the ledger of one capped run. Workers post entries to it by update, in batches. */
export async function ledgerWorkflow(...[holders, state]: LedgerArgs): Promise<LedgerArgs> {
  const ledger = new Ledger(state);
  let messages = 0;
  let released = false;
  setHandler(
    defineUpdate<LedgerResult[], [LedgerEntry[]]>(ledgerWire.post),
    (entries) => {
      messages++;
      return ledger.post(entries, Date.now());
    },
    INTERNAL,
  );
  setHandler(
    hold,
    (runIds) => {
      messages++;
      for (const runId of runIds) holders.push(runId);
    },
    INTERNAL,
  );
  setHandler(
    leave,
    (runId) => {
      holders = holders.filter((holder) => holder !== runId);
      released ||= holders.length === 0;
    },
    INTERNAL,
  );
  setHandler(
    release,
    () => {
      released = true;
    },
    INTERNAL,
  );
  for (let waitMs = CHECK_MS.first; holders.length > 0; waitMs = Math.min(waitMs * 2, CHECK_MS.longest)) {
    if (await condition(() => released || messages >= MESSAGES_BEFORE_CONTINUING, waitMs)) {
      return released ? [holders, ledger.state] : continueAsNew(holders, ledger.state);
    }
    // The ledger normally ends with its parent. After a reset or a hand-over it has none, and so must ask each run.
    messages++;
    for (
      let first = holders[0];
      first !== undefined && !(await signalled(first, ledgerWire.alive));
      first = holders[0]
    ) {
      messages++;
      if (holders[0] === first) holders.shift();
    }
  }
  return [holders, ledger.state];
}

function startLedger(
  budget: Budget,
  args: LedgerArgs,
  parentClosePolicy: ParentClosePolicy,
): Promise<ChildWorkflowHandle<typeof ledgerWorkflow>> {
  const memo = { [internalWire.rootMemo]: budget.root };
  return CancellationScope.nonCancellable(() =>
    startChild<typeof ledgerWorkflow>(ledgerWire.type, { workflowId: ledgerId(budget), args, memo, parentClosePolicy }),
  );
}

/**
 * A root's side of its ledger. The root starts the ledger when a worker finds none: at the first model call, and again
 * if the ledger was terminated, as it is before a closed run is reset. The worker then says how that ledger stood, since
 * the root knows nothing of reservations, and hears late of what its children spend.
 */
export class LedgerOwner {
  /** The result of the ledger that this root has started, if it has started one. */
  private running?: Promise<LedgerArgs | undefined>;
  private starting = false;
  private requests = 0;
  /** The run ids of the closed ledgers that have had a successor. Word of them is out of date. */
  private readonly succeeded = new Set<string>();
  /** The ledger is being ended and started again, so a worker that finds none must wait. */
  private moving = false;

  constructor(
    private readonly root: RootExecution,
    /** The root has started a ledger that does not end with the root's history. */
    public abandoned = false,
  ) {
    setHandler(defineSignal(ledgerWire.alive), () => {}, INTERNAL);
    setHandler(
      defineSignal<[closed?: ClosedLedger | null, rootRunId?: string]>(ledgerWire.open),
      (closed, runId) => {
        if (!this.isOutdated(runId)) this.start(closed ?? undefined);
      },
      INTERNAL,
    );
  }

  /**
   * A reset delivers the old run's signals again, and those know nothing of what was spent after them. A replay has only
   * the new run's id, even for the signals from before the reset, so the rare verdict is recorded.
   */
  private isOutdated(rootRunId: string | undefined): boolean {
    const { runId, unsafe } = workflowInfo();
    const request = ++this.requests;
    return (
      rootRunId !== undefined &&
      (unsafe.isReplaying || rootRunId !== runId) &&
      patched(`perdure-outdated-open-${request}`)
    );
  }

  /** No ledger would end with the root's present history, and it knows of every run that the root has launched. */
  get outlivesHistory(): boolean {
    return this.running === undefined && !this.starting && this.root.detachedRuns.length === 0;
  }

  /** As the root closes, it leaves the ledger to the runs that it has launched, so that one cap holds for them all. */
  async handOver(): Promise<void> {
    const budget = budgetOf(this.root.run);
    const { abandoned } = this;
    if (budget === undefined) return;
    if (this.root.detachedRuns.length > 0) await this.abandon(budget, this.root.detachedRuns);
    if (abandoned) await signalled(ledgerId(budget), leave.name, budget.root);
  }

  /** Before the root continues as new, it lets go of the ledger, which keeps its sums and its reservations. */
  async outliveHistory(): Promise<void> {
    const budget = budgetOf(this.root.run);
    const launched = this.root.detachedRuns.splice(0);
    if (budget === undefined || (this.running === undefined && launched.length === 0)) return;
    await this.abandon(budget, launched);
  }

  private async abandon(budget: Budget, launched: string[]): Promise<void> {
    const ledger = ledgerId(budget);
    const { running } = this;
    if (running === undefined) {
      for (const ms of HOLD_RETRIES_MS) {
        if (await signalled(ledger, hold.name, launched)) return;
        await sleep(ms);
      }
      return;
    }
    // What becomes of a child when its parent closes is fixed when it starts, so the ledger must end and start again.
    this.moving = true;
    // After a reset, the result of a ledger that has closed may never come.
    const [holders, state] = ((await signalled(ledger, release.name)) && (await running)) || [[]];
    if (state !== undefined)
      await startLedger(budget, [[...holders, ...launched], state], ParentClosePolicy.ABANDON).catch(() => {});
    this.running = undefined;
    this.abandoned = true;
    this.moving = false;
  }

  private start(closed?: ClosedLedger): void {
    const { run, lifecycle, totals } = this.root;
    const budget = budgetOf(run);
    if (this.starting || budget === undefined || run.budget !== undefined || lifecycle.ending !== undefined) return;
    if (this.moving) return;
    if (closed && (closed.id !== ledgerId(budget) || this.succeeded.has(closed.runId))) return;
    this.starting = true;
    // If a ledger has gone without trace, as when its history was deleted, it may have granted all that there was.
    const untraced = !closed && (this.running !== undefined || this.abandoned);
    const state = closed?.state ?? newLedger(budget.cap, untraced ? budget.cap : totals.progress.spend?.nanoUsd);
    // After a reset the root's own history may be wrong about its child, so it is left to Temporal to refuse a second.
    const before = this.running;
    const started = startLedger(budget, [[budget.root], state], ParentClosePolicy.TERMINATE).finally(() => {
      this.starting = false;
    });
    this.running = started.then(
      (ledger) => {
        if (closed) this.succeeded.add(closed.runId);
        if (untraced) this.root.log("error", "the ledger and its history are gone, so the whole cap counts as spent");
        return ledger.result().catch(() => undefined);
      },
      () => before,
    );
  }
}
