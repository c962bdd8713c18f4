import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  continueAsNew,
  defineSignal,
  defineUpdate,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  setHandler,
  sleep,
  startChild,
} from "@temporalio/workflow";
import {
  type Budget,
  type LedgerEntry,
  type LedgerResult,
  ledgerId,
  ledgerWire,
} from "../../contracts/agents/budget.js";
import { Ledger, type LedgerState, newLedger } from "../../contracts/agents/ledger.js";
import { internalWire } from "../../contracts/wire.js";
import { budgetOf } from "../agents/meter.js";
import type { Execution } from "../execution.js";

/** Well short of Temporal's 2,000 updates, and few enough to replay quickly. */
const TURNS_IN_A_RUN = 400;

/** How often it checks that its run is open: less and less. */
const CHECK_MS = { first: 5_000, longest: 86_400_000 };

/** Between a ledger and the roots that spend from it, which all run one bundle. */
const hold = defineSignal<[runIds: string[]]>("perdure.ledger.hold");
const release = defineSignal("perdure.ledger.release");

/** A ledger that changes hands cannot be signalled for a moment. */
const HOLD_RETRIES_MS = [100, 1_000, 10_000];

/** The runs that spend from a ledger, and its state. */
type Holding = [holders: string[], state: LedgerState];

function signalled(runId: string, signal: string, ...args: unknown[]): Promise<boolean> {
  return getExternalWorkflowHandle(runId)
    .signal(signal, ...args)
    .then(
      () => true,
      () => false,
    );
}

/** Holds the ledger of one capped run. Workers post entries to it by update, in batches. */
export async function ledgerWorkflow(...[holders, state]: Holding): Promise<Holding> {
  const ledger = new Ledger(state);
  let turns = 0;
  let released = false;
  setHandler(defineUpdate<LedgerResult[], [LedgerEntry[]]>(ledgerWire.post), (entries) => {
    turns++;
    return ledger.post(entries, Date.now());
  });
  setHandler(hold, (runIds) => {
    turns++;
    for (const runId of runIds) holders.push(runId);
  });
  setHandler(release, () => {
    released = true;
  });
  for (let waitMs = CHECK_MS.first; holders.length > 0; waitMs = Math.min(waitMs * 2, CHECK_MS.longest)) {
    if (await condition(() => released || turns >= TURNS_IN_A_RUN, waitMs)) {
      return released ? [holders, ledger.state] : continueAsNew(holders, ledger.state);
    }
    // It ends with its parent, unless a reset or a bequest has parted them. Then only this tells it that all is over.
    for (turns++; holders[0] !== undefined && !(await signalled(holders[0], ledgerWire.alive)); turns++)
      holders.shift();
  }
  return [holders, ledger.state];
}

function startLedger(
  budget: Budget,
  args: Holding,
  parentClosePolicy: ParentClosePolicy,
): Promise<ChildWorkflowHandle<typeof ledgerWorkflow>> {
  const memo = { [internalWire.rootMemo]: budget.root };
  return CancellationScope.nonCancellable(() =>
    startChild<typeof ledgerWorkflow>(ledgerWire.type, { workflowId: ledgerId(budget), args, memo, parentClosePolicy }),
  );
}

/**
 * Has a capped root start its ledger when a worker finds none: at the first model call, and again if the ledger was
 * terminated, as it is before a closed run is reset. As the root closes, it leaves the ledger to the runs that it
 * has launched, so that one cap holds for them all.
 */
export function offerLedger(execution: Execution): void {
  const { run, detachedRuns } = execution;
  let open: Promise<Holding | undefined> | undefined;
  let starting = false;
  setHandler(defineSignal(ledgerWire.alive), () => {});
  setHandler(defineSignal(ledgerWire.open), () => {
    const budget = budgetOf(run);
    if (starting || budget === undefined || run.budget !== undefined || execution.ending !== undefined) return;
    starting = true;
    const state = newLedger(budget.cap, execution.progress().spend?.nanoUsd);
    // After a reset the root's own history may be wrong about its child, so it is left to Temporal to refuse a second.
    const before = open;
    const started = startLedger(budget, [[budget.root], state], ParentClosePolicy.TERMINATE).finally(() => {
      starting = false;
    });
    open = started.then(
      (ledger) => ledger.result().catch(() => undefined),
      () => before,
    );
  });

  execution.beforeClose = async () => {
    const budget = budgetOf(run);
    if (budget === undefined || detachedRuns.length === 0) return;
    const ledger = ledgerId(budget);
    const own = open;
    if (own === undefined) {
      for (const ms of HOLD_RETRIES_MS) {
        if (await signalled(ledger, hold.name, detachedRuns)) return;
        await sleep(ms);
      }
      return;
    }
    // A child's fate at its parent's close is fixed when it starts, so the ledger must end and start again.
    await signalled(ledger, release.name);
    const [holders, state] = (await own) ?? [[]];
    if (state !== undefined)
      await startLedger(budget, [[...holders, ...detachedRuns], state], ParentClosePolicy.ABANDON).catch(() => {});
  };
}
