import type { Envelope } from "../contracts/envelope.js";
import { defined, type Json } from "../contracts/json.js";
import { normalizeEnvelope } from "../contracts/normalize-envelope.js";
import { wire } from "../contracts/wire.js";
import { brieflyRetryingStorage } from "../storage/retrying-storage.js";
import { readValue } from "../storage/values.js";
import { askWorker } from "./ask-worker.js";
import { bareEnvelope, closedEnvelope } from "./closed-envelope.js";
import type { ClientContext } from "./context.js";
import { describeRun, isOpen, recordedStatus } from "./describe-run.js";

export async function status<Output>(context: ClientContext, runId: string): Promise<Envelope<Output>> {
  return withResult(context, await readEnvelope(context, runId));
}

/** A run's envelope as it is now, with its values in wire form. */
export async function readEnvelope(context: ClientContext, runId: string): Promise<Envelope> {
  const run = await describeRun(context, runId);
  if (!isOpen(run)) return closedEnvelope(context, run);

  const reply = await askWorker(context, run, { name: wire.result });
  if (reply.unanswered === undefined) return normalizeEnvelope(reply.value);

  // Seconds have passed, in which the run may have been closed.
  const later = await describeRun(context, runId);
  if (!isOpen(later)) return closedEnvelope(context, later);
  const last = later.raw.workflowExtendedInfo?.cancelRequested ? "cancelling" : recordedStatus(later);
  return {
    ...bareEnvelope(context, later),
    status: "stalled",
    status_detail: reply.unanswered,
    metadata: defined({ last_status: last }),
  };
}

/** Returns the envelope with the run's output as the workflow returned it: out of storage, and decoded. */
export async function withResult<Output>({ storage }: ClientContext, envelope: Envelope): Promise<Envelope<Output>> {
  const outputs = { ...envelope.outputs };
  if ("result" in outputs) outputs.result = await readValue(brieflyRetryingStorage(storage), outputs.result as Json);
  return { ...envelope, outputs } as Envelope<Output>;
}
