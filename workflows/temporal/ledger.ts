import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  defineUpdate,
  executeChild,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  setHandler,
} from "@temporalio/workflow";
import { type Entry, ledgerId, ledgerWire, type Ruling } from "../../contracts/agents/budget.js";
import { Ledger, type LedgerState, newLedger } from "../../contracts/agents/ledger.js";
import { internalWire } from "../../contracts/wire.js";
import { budgetOf } from "../agents/meter.js";
import type { Execution } from "../execution.js";

/** Well short of Temporal's 2,000 updates, and few enough to replay quickly. */
const TURNS_IN_A_RUN = 400;

const IDLE_MS = { first: 60_000, longest: 86_400_000 };

/** Holds the ledger of one capped run. Workers post entries to it by update, in batches. */
export async function ledgerWorkflow(root: string, state: LedgerState): Promise<void> {
  const ledger = new Ledger(state);
  let turns = 0;
  setHandler(defineUpdate<Ruling[], [Entry[]]>(ledgerWire.post), (entries) => {
    turns++;
    return ledger.post(entries, Date.now());
  });
  for (let waitMs = IDLE_MS.first; ; waitMs = Math.min(waitMs * 2, IDLE_MS.longest)) {
    if (await condition(() => turns >= TURNS_IN_A_RUN, waitMs)) return continueAsNew(root, ledger.state);
    turns++;
    // It ends with its parent, unless a reset has parted them. Then only this tells it that the run is over.
    try {
      await getExternalWorkflowHandle(root).signal(ledgerWire.open);
    } catch {
      return;
    }
  }
}

/**
 * Has a capped root start its ledger when a worker finds none: at the first model call, and again if the ledger was
 * terminated, as it is before a closed run is reset.
 */
export function offerLedger(execution: Execution): void {
  let open = false;
  setHandler(defineSignal(ledgerWire.open), () => {
    const budget = budgetOf(execution.run);
    if (open || budget === undefined || execution.ending !== undefined) return;
    open = true;
    const closed = (): void => {
      open = false;
    };
    CancellationScope.nonCancellable(() =>
      executeChild(ledgerWire.type, {
        workflowId: ledgerId(budget),
        args: [budget.root, newLedger(budget.cap, execution.progress().spend?.nanoUsd)],
        memo: { [internalWire.rootMemo]: budget.root },
        parentClosePolicy: ParentClosePolicy.TERMINATE,
      }),
    ).then(closed, closed);
  });
}
