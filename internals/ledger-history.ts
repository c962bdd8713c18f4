import { status as grpcStatus } from "@grpc/grpc-js";
import { type Client, isGrpcServiceError } from "@temporalio/client";
import { type LedgerEntry, ledgerWire } from "../contracts/agents/budget.js";
import { Ledger, type LedgerState, withLostSpend } from "../contracts/agents/ledger.js";
import { decodePayloads, eventsOf } from "./temporal-history.js";

/**
 * Works out a ledger's state, by posting the entries in its history again. No worker is told of a grant before that is in
 * history, so none is missed. Unlike a query, this needs no worker. `from` is the state that the ledger began with, if that
 * is not its second argument.
 */
export async function replayLedger(
  client: Client,
  execution: { workflowId: string; runId: string },
  from?: LedgerState,
): Promise<LedgerState | undefined> {
  let ledger: Ledger | undefined;
  let now = 0;
  for await (const event of eventsOf(client, execution)) {
    const started = event.workflowExecutionStartedEventAttributes;
    if (started) ledger = new Ledger(from ?? ((await decodePayloads(client, started.input))[1] as LedgerState));
    if (event.workflowTaskStartedEventAttributes)
      now = Number(event.eventTime?.seconds) * 1_000 + Math.floor((event.eventTime?.nanos ?? 0) / 1e6);
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
    if (update?.name === ledgerWire.post)
      ledger?.post((await decodePayloads(client, update.args))[0] as LedgerEntry[], now);
  }
  return ledger?.state;
}

/** Returns the state of a named budget: what is stored of it, and what its owner, if it has one, has been sent since. */
export async function replayBudget(
  client: Client,
  workflowId: string,
  { state, owner }: { state: LedgerState; owner?: string },
): Promise<LedgerState> {
  if (owner === undefined) return state;
  const replayed = await replayLedger(client, { workflowId, runId: owner }, state).catch((error) => {
    if (!isGrpcServiceError(error) || error.code !== grpcStatus.NOT_FOUND) throw error;
  });
  return replayed ?? withLostSpend(state, Date.now());
}
