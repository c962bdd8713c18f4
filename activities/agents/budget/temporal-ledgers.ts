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

const PATIENCE_MS = 60_000;

const isNotFound = (error: unknown): boolean => error instanceof Error && error.name === "WorkflowNotFoundError";

/** Gives false if the root has closed. */
function askRootForLedger({ workflow }: Client, { root }: Budget): Promise<boolean> {
  return workflow
    .getHandle(root)
    .signal(ledgerWire.open)
    .then(
      () => true,
      (error) => !isNotFound(error),
    );
}

/** Entries are harmless to repeat, so any failure is followed by another try. */
async function post(client: Client, budget: Budget, entries: LedgerEntry[]): Promise<LedgerResult[]> {
  const ledger = client.workflow.getHandle(ledgerId(budget));
  const deadline = Date.now() + PATIENCE_MS;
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
        // A root may leave its ledger to other runs as it closes, so the ledger gets one more try after that.
        if (!rootOpen) throw new RunError("cancelled", "the run has ended, and its budget with it");
        rootOpen = await askRootForLedger(client, budget);
      }
    }
    await sleep(waitMs);
  }
}

/** Reaches the ledger workflow of a run, from any of its activities. */
export const temporalLedgers: Ledgers = {
  seats: 32,
  async post(budget, entries) {
    // Imported late, since the in-process host has no use for Temporal.
    const { client } = (await import("@temporalio/activity")).Context.current();
    // A batch serves many activities, so it must not stop with the one whose client it has borrowed.
    return client.withAbortSignal(AbortSignal.timeout(2 * PATIENCE_MS), () => post(client, budget, entries));
  },
};
