import { setTimeout as sleep } from "node:timers/promises";
import { status as grpcStatus } from "@grpc/grpc-js";
import type { Envelope } from "../contracts/envelope.js";
import { checkKeys } from "./check-arguments.js";
import { closedEnvelope } from "./closed-envelope.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, describeRun, isOpen } from "./describe-run.js";
import { grpcCause } from "./grpc-errors.js";
import { withResult } from "./status.js";

export interface ResultOptions {
  /** Ends the wait, and not the run. */
  signal?: AbortSignal;
}

const HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT = 2;
const MAX_OUTAGE_MS = 60_000;

export async function result<Output>(
  context: ClientContext,
  runId: string,
  options: ResultOptions = {},
): Promise<Envelope<Output>> {
  checkKeys("the result's options", options, ["signal"]);
  const signal = AbortSignal.any([context.closed, ...(options.signal ? [options.signal] : [])]);
  let run = await describeRun(context, runId);
  let outageSince: number | undefined;
  while (isOpen(run)) {
    try {
      signal.throwIfAborted();
      // Each poll gets a signal of its own, since Temporal's client never removes the listener that it adds.
      const poll = AbortSignal.any([signal]);
      if (outageSince === undefined) await context.temporal.withAbortSignal(poll, () => pollForClose(context, run));
      run = await describeRun(context, runId);
      outageSince = undefined;
    } catch (error) {
      signal.throwIfAborted();
      // A run outlives a restart of the server, and so does the wait for it.
      outageSince ??= Date.now();
      if (grpcCause(error)?.code !== grpcStatus.UNAVAILABLE || Date.now() - outageSince > MAX_OUTAGE_MS) throw error;
      await sleep(250);
    }
  }
  return withResult(context, await closedEnvelope(context, run));
}

/** Returns when the run closes, or when the server ends the long poll. */
async function pollForClose(
  { temporal, namespace }: ClientContext,
  { workflowId, runId }: DescribedRun,
): Promise<void> {
  await temporal.workflowService.getWorkflowExecutionHistory({
    namespace,
    execution: { workflowId, runId },
    waitNewEvent: true,
    skipArchival: true,
    historyEventFilterType: HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT,
  });
}
