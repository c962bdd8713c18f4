import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  defineUpdate,
  scheduleLocalActivity,
  setHandler,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import { type LedgerEntry, type LedgerResult, ledgerWire } from "../../contracts/agents/budget.js";
import { Ledger, type LedgerState } from "../../contracts/agents/ledger.js";
import { closeBudget, openBudget } from "../../contracts/agents/named-budget.js";
import type { Invocation, Operation } from "../../contracts/operations.js";
import { INTERNAL } from "./descriptions.js";
import { continueOnCurrentVersion, isDueToContinue } from "./shared-workflow.js";

/** The owner closes once this has passed with no entry, and no reservation is open. */
const IDLE_MS = 5_000;

const STORAGE_TIMEOUT_MS = 20_000;

/** The activity is local, so that it never waits for a slot behind the calls that are waiting for this workflow. */
function run<Request, Result>({ name }: Operation<Request, Result>, request: Request): Promise<Result> {
  const invocation: Invocation = { v: 1, op: name, request };
  return scheduleLocalActivity<Result>(name, [invocation], { startToCloseTimeout: STORAGE_TIMEOUT_MS });
}

async function own(key: string, carried?: LedgerState): Promise<void> {
  const { runStartTime, continuedFromExecutionRunId } = workflowInfo();
  const owner = { key, epoch: runStartTime.getTime() };
  const state = continuedFromExecutionRunId === undefined ? undefined : carried;
  const opening = run(openBudget, { ...owner, state }).then((opened) => new Ledger(opened));
  let turns = 0;
  let closing = false;
  setHandler(
    defineUpdate<LedgerResult[], [LedgerEntry[]]>(ledgerWire.post),
    async (entries) => {
      turns++;
      // This is the time at which the history has the update, so that posting it again from there gives the same.
      const now = Date.now();
      return (await opening).post(entries, now);
    },
    {
      ...INTERNAL,
      validator(_entries) {
        if (closing) throw ApplicationFailure.retryable("the budget's owner is closing", "closing");
      },
    },
  );

  const ledger = await opening;
  for (let seen = turns; ; seen = ++turns) {
    if (await condition(() => isDueToContinue(turns) && allHandlersFinished(), IDLE_MS))
      return continueOnCurrentVersion(key, ledger.state);
    ledger.expire(Date.now());
    if (turns === seen && ledger.isSettled) break;
  }
  closing = true;
  // A task may be discarded after its local activity has run. This timer makes sure that no entry follows the stored total.
  await sleep(1);
  const store = (): Promise<unknown> =>
    run(closeBudget, { ...owner, state: ledger.state }).catch(() => sleep(IDLE_MS).then(store));
  await store();
}

/** Owns a [named budget](../../contracts/agents/named-budget.ts). The first entry starts it, and it ends when it is idle. */
export const budgetWorkflow = (key: string, carried?: LedgerState): Promise<void> =>
  CancellationScope.nonCancellable(() => own(key, carried));
