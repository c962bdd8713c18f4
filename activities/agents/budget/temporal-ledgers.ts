import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import {
  type Budget,
  type LedgerEntry,
  type LedgerResult,
  ledgerId,
  ledgerWire,
} from "../../../contracts/agents/budget.js";
import { messageOf, RunError, ToolError } from "../../../contracts/errors.js";
import type { Ledgers } from "./ledger-client.js";

const RETRY_FOR_MS = 60_000;

const isNotFound = (error: unknown): boolean => error instanceof Error && error.name === "WorkflowNotFoundError";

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
    const closed = last && (await (await import("./closed-ledger.js")).readClosedLedger(client, id, last.runId));
    await root.signal(ledgerWire.open, closed ?? null, runId);
    return true;
  } catch (error) {
    return !isNotFound(error);
  }
}

/** Posting an entry twice does no harm, so this tries again after any failure. */
async function post(client: Client, budget: Budget, entries: LedgerEntry[]): Promise<LedgerResult[]> {
  const ledger = client.workflow.getHandle(ledgerId(budget));
  const deadline = Date.now() + RETRY_FOR_MS;
  let rootOpen = true;
  for (let waitMs = 50; ; waitMs = Math.min(waitMs * 2, 2_000)) {
    try {
      return await ledger.executeUpdate<LedgerResult[], [LedgerEntry[]]>(ledgerWire.post, { args: [entries] });
    } catch (error) {
      if (Date.now() > deadline) {
        const message = `the run's budget cannot be reached: ${messageOf(error)}`;
        throw new ToolError({ code: "budget_unreachable", message, retryable: true });
      }
      if (isNotFound(error)) {
        // A root that closes may leave its ledger running for other runs, so the ledger is tried once more.
        if (!rootOpen) throw new RunError("cancelled", "the run has ended, and its budget with it");
        rootOpen = await open(client, budget);
      }
    }
    await sleep(waitMs);
  }
}

/** Reaches the ledger workflow of a run, from any of its activities. */
export const temporalLedgers: Ledgers = {
  maxWaiting: 32,
  async post(budget, entries) {
    // This is imported lazily, since the in-process host does not need Temporal.
    const { client } = (await import("@temporalio/activity")).Context.current();
    // The client belongs to one activity, but a batch serves many, so it must not abort with that activity.
    return client.withAbortSignal(AbortSignal.timeout(2 * RETRY_FOR_MS), () => post(client, budget, entries));
  },
};
