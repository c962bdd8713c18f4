import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "@temporalio/activity";
import type { Client } from "@temporalio/client";
import {
  type Budget,
  type ClosedLedger,
  type LedgerEntry,
  type LedgerResult,
  ledgerId,
  ledgerWire,
} from "../../../contracts/agents/budget.js";
import { BUDGET_OWNER } from "../../../contracts/agents/named-budget.js";
import { messageOf, RunError, ToolError } from "../../../contracts/errors.js";
import { budgetOwnerId } from "../../../storage/budget-totals.js";
import type { Ledgers } from "./ledger-client.js";

const RETRY_FOR_MS = 60_000;

/** This is short, so that if a worker dies while it runs a budget's owner, another soon takes over. */
const WORKFLOW_TASK_TIMEOUT_MS = 5_000;

const isNotFound = (error: unknown): boolean => error instanceof Error && error.name === "WorkflowNotFoundError";

const rootCause = (error: unknown): unknown => (error instanceof Error && error.cause ? rootCause(error.cause) : error);

/**
 * Asks the root to start its ledger, which it does only when asked, and tells it how the last one stood, if there was
 * one. Returns false if the root has closed.
 */
async function open(client: Client, budget: Budget): Promise<boolean> {
  const id = ledgerId(budget);
  try {
    const root = client.workflow.getHandle(budget.root);
    const ledger = client.workflow.getHandle(id);
    const [{ runId }, last] = await Promise.all([
      root.describe(),
      ledger.describe().catch((error) => (isNotFound(error) ? undefined : Promise.reject(error))),
    ]);
    if (last?.status.name === "RUNNING") return true;
    // This is imported lazily, since the in-process host does not need Temporal.
    const { replayLedger } = await import("../../../internals/ledger-history.js");
    const state = last && (await replayLedger(client, { workflowId: id, runId: last.runId }));
    const closed: ClosedLedger | undefined = state && { id, runId: last.runId, state };
    await root.signal(ledgerWire.open, closed ?? null, runId);
    return true;
  } catch (error) {
    return !isNotFound(error);
  }
}

/** Posting an entry twice does no harm, so this tries again after any failure. `start` is for a ledger that is not running. */
async function post(
  client: Client,
  { id, what }: { id: string; what: string },
  entries: LedgerEntry[],
  start: () => Promise<LedgerResult[] | undefined>,
): Promise<LedgerResult[]> {
  const ledger = client.workflow.getHandle(id);
  const deadline = Date.now() + RETRY_FOR_MS;
  for (let waitMs = 50; ; waitMs = Math.min(waitMs * 2, 2_000)) {
    let failure: unknown;
    const results = await ledger
      .executeUpdate<LedgerResult[], [LedgerEntry[]]>(ledgerWire.post, { args: [entries] })
      .catch((error) => {
        failure = error;
        return isNotFound(error) ? start() : undefined;
      })
      .catch((error) => {
        if (RunError.is(error)) throw error;
        failure = error;
      });
    if (results) return results;
    if (Date.now() > deadline) {
      const why = isNotFound(failure) ? "no worker has started its ledger in time" : messageOf(rootCause(failure));
      const message = `${what} cannot be reached: ${why}`;
      throw new ToolError({ code: "budget_unreachable", message, retryable: true });
    }
    await sleep(waitMs);
  }
}

function postToRun(client: Client, budget: Budget, entries: LedgerEntry[]): Promise<LedgerResult[]> {
  let rootOpen = true;
  return post(client, { id: ledgerId(budget), what: "the run's budget" }, entries, async () => {
    // A root that closes may leave its ledger running for other runs, so the ledger is tried once more.
    if (!rootOpen) throw new RunError("cancelled", "the run has ended, and its budget with it");
    rootOpen = await open(client, budget);
    return undefined;
  });
}

function postToOwner({ client, info }: Context, key: string, entries: LedgerEntry[]): Promise<LedgerResult[]> {
  const id = budgetOwnerId(key);
  return post(client, { id, what: `the budget ${JSON.stringify(key)}` }, entries, async () => {
    const { WithStartWorkflowOperation } = await import("@temporalio/client");
    // A step's own task queue may have no worker tomorrow, so the owner is on that of the step's run.
    const { taskQueue } = await client.workflow.getHandle(`${info.workflowExecution?.workflowId}`).describe();
    const startWorkflowOperation = new WithStartWorkflowOperation(BUDGET_OWNER, {
      workflowId: id,
      workflowIdConflictPolicy: "USE_EXISTING",
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      taskQueue,
      args: [key],
    });
    const options = { args: [entries] as [LedgerEntry[]], startWorkflowOperation };
    return (await client.workflow.executeUpdateWithStart(ledgerWire.post, options)) as LedgerResult[];
  });
}

/** Reaches the workflow of a ledger, from any activity. */
export const temporalLedgers: Ledgers = {
  maxWaiting: 32,
  async post(account, entries) {
    // This is imported lazily, since the in-process host does not need Temporal.
    const context = (await import("@temporalio/activity")).Context.current();
    // The client belongs to one activity, but a batch serves many, so it must not abort with that activity.
    return context.client.withAbortSignal(AbortSignal.timeout(2 * RETRY_FOR_MS), () =>
      "key" in account ? postToOwner(context, account.key, entries) : postToRun(context.client, account, entries),
    );
  },
};
