import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  continueAsNew,
  defineSignal,
  defineUpdate,
  ParentClosePolicy,
  setHandler,
  sleep,
  startChild,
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
import { signalled } from "./host.js";

/** Well short of Temporal's 2,000 updates, and few enough to replay quickly. */
const MESSAGES_BEFORE_CONTINUING = 400;

/** The ledger checks that its run is still open, at intervals that double from the first to the longest. */
const CHECK_MS = { first: 5_000, longest: 86_400_000 };

/**
 * Signals from a root to its ledger. `hold` adds runs that spend from it, and `release` has it end and return its
 * state.
 */
const hold = defineSignal<[runIds: string[]]>("perdure.ledger.hold");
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
  setHandler(defineUpdate<LedgerResult[], [LedgerEntry[]]>(ledgerWire.post), (entries) => {
    messages++;
    return ledger.post(entries, Date.now());
  });
  setHandler(hold, (runIds) => {
    messages++;
    for (const runId of runIds) holders.push(runId);
  });
  setHandler(release, () => {
    released = true;
  });
  for (let waitMs = CHECK_MS.first; holders.length > 0; waitMs = Math.min(waitMs * 2, CHECK_MS.longest)) {
    if (await condition(() => released || messages >= MESSAGES_BEFORE_CONTINUING, waitMs)) {
      return released ? [holders, ledger.state] : continueAsNew(holders, ledger.state);
    }
    // The ledger normally ends with its parent. After a reset or a hand-over it has none, and so must ask each run.
    for (messages++; holders[0] !== undefined && !(await signalled(holders[0], ledgerWire.alive)); messages++)
      holders.shift();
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
  /** The run ids of the closed ledgers that have had a successor. Word of them is out of date. */
  private readonly succeeded = new Set<string>();

  constructor(private readonly root: RootExecution) {
    setHandler(defineSignal(ledgerWire.alive), () => {});
    setHandler(defineSignal<[ClosedLedger?]>(ledgerWire.open), (closed) => this.start(closed));
  }

  /** As the root closes, it leaves the ledger to the runs that it has launched, so that one cap holds for them all. */
  async handOver(): Promise<void> {
    const { run, detachedRuns } = this.root;
    const budget = budgetOf(run);
    if (budget === undefined || detachedRuns.length === 0) return;
    const ledger = ledgerId(budget);
    const { running } = this;
    if (running === undefined) {
      for (const ms of HOLD_RETRIES_MS) {
        if (await signalled(ledger, hold.name, detachedRuns)) return;
        await sleep(ms);
      }
      return;
    }
    // What becomes of a child when its parent closes is fixed when it starts, so the ledger must end and start again.
    await signalled(ledger, release.name);
    const [holders, state] = (await running) ?? [[]];
    if (state !== undefined)
      await startLedger(budget, [[...holders, ...detachedRuns], state], ParentClosePolicy.ABANDON).catch(() => {});
  }

  private start(closed?: ClosedLedger): void {
    const { run, lifecycle, totals } = this.root;
    const budget = budgetOf(run);
    if (this.starting || budget === undefined || run.budget !== undefined || lifecycle.ending !== undefined) return;
    if (closed && (closed.id !== ledgerId(budget) || this.succeeded.has(closed.runId))) return;
    this.starting = true;
    // If a ledger has gone without trace, as when its history was deleted, it may have granted all that there was.
    const untraced = !closed && this.running !== undefined;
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
