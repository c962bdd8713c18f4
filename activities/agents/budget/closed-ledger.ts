import type { Client } from "@temporalio/client";
import { type ClosedLedger, type LedgerEntry, ledgerWire } from "../../../contracts/agents/budget.js";
import { Ledger, type LedgerState } from "../../../contracts/agents/ledger.js";
import { decodePayloads, eventsOf } from "../../../internals/temporal-history.js";

/**
 * Works out the state in which a ledger closed, by posting the entries in its history again. No worker is told of a
 * grant before that is in history, so none is missed. Unlike a query, this needs no worker for the ledger's bundle.
 */
export async function readClosedLedger(client: Client, id: string, runId: string): Promise<ClosedLedger | undefined> {
  let ledger: Ledger | undefined;
  let now = 0;
  for await (const event of eventsOf(client, { workflowId: id, runId })) {
    const started = event.workflowExecutionStartedEventAttributes;
    if (started) ledger = new Ledger((await decodePayloads(client, started.input))[1] as LedgerState);
    if (event.workflowTaskStartedEventAttributes) now = Number(event.eventTime?.seconds) * 1_000;
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
    if (update?.name === ledgerWire.post)
      ledger?.post((await decodePayloads(client, update.args))[0] as LedgerEntry[], now);
  }
  return ledger && { id, runId, state: ledger.state };
}
