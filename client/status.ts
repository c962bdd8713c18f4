import type { Envelope, TaskFailure } from "../contracts/envelope.js";
import { defined, type Json } from "../contracts/json.js";
import { normalizeEnvelope } from "../contracts/normalize-envelope.js";
import { isOpenStatus } from "../contracts/run-status.js";
import { wire } from "../contracts/wire.js";
import { brieflyRetryingStorage } from "../storage/retrying-storage.js";
import { readValue } from "../storage/values.js";
import { askWorker, type Stall } from "./ask-worker.js";
import { bareEnvelope, closedEnvelope } from "./closed-envelope.js";
import type { ClientContext } from "./context.js";
import { describeRun, isOpen, recordedStatus } from "./describe-run.js";
import { childTaskFailure, ownTaskFailure } from "./task-failure.js";

export async function status<Output>(context: ClientContext, runId: string): Promise<Envelope<Output>> {
  return withResult(context, await readEnvelope(context, runId));
}

/** A run's envelope as it is now, with its values in wire form. */
export async function readEnvelope(context: ClientContext, runId: string): Promise<Envelope> {
  const run = await describeRun(context, runId);
  if (!isOpen(run)) return closedEnvelope(context, run);

  const own = await ownTaskFailure(context, run.raw);
  const [reply, ofChild] = await Promise.all([
    own === undefined ? askWorker(context, run, { name: wire.result }) : failing(own),
    own === undefined ? childTaskFailure(context, run.raw) : undefined,
  ]);
  if (reply.unanswered === undefined) {
    const envelope = normalizeEnvelope(reply.value);
    const wedged = ofChild !== undefined && isOpenStatus(envelope.status);
    return wedged ? stalled(envelope, failing(ofChild), envelope.status) : envelope;
  }

  // Seconds may have passed, in which the run may have been closed.
  const later = await describeRun(context, runId);
  if (!isOpen(later)) return closedEnvelope(context, later);
  const last = later.raw.workflowExtendedInfo?.cancelRequested ? "cancelling" : recordedStatus(later);
  return stalled(bareEnvelope(context, later), ofChild === undefined ? reply : failing(ofChild), last);
}

const failing = (failure: TaskFailure): Stall => ({ unanswered: "task_failing", failure });

function stalled(envelope: Envelope, { unanswered, failure }: Stall, last: string | undefined): Envelope {
  const metadata = defined({ ...envelope.metadata, last_status: last, task_failure: failure });
  return { ...envelope, status: "stalled", status_detail: unanswered, metadata };
}

/** Returns the envelope with the run's output as the workflow returned it: out of storage, and decoded. */
export async function withResult<Output>({ storage }: ClientContext, envelope: Envelope): Promise<Envelope<Output>> {
  const outputs = { ...envelope.outputs };
  if ("result" in outputs) outputs.result = await readValue(brieflyRetryingStorage(storage), outputs.result as Json);
  return { ...envelope, outputs } as Envelope<Output>;
}
