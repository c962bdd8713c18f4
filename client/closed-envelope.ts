import { ApplicationFailure, WorkflowFailedError } from "@temporalio/client";
import { ENVELOPE_SCHEMA, type Envelope } from "../contracts/envelope.js";
import { defined, isRecord } from "../contracts/json.js";
import { normalizeEnvelope } from "../contracts/normalize-envelope.js";
import { isOpenStatus } from "../contracts/run-status.js";
import { internalWire, wire } from "../contracts/wire.js";
import { askWorker } from "./ask-worker.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, notPerdureRun, rootOf, startedAt } from "./describe-run.js";

export const isEnvelope = (value: unknown): boolean => isRecord(value) && value.schema === ENVELOPE_SCHEMA;

/**
 * Returns a closed run's envelope from history. Where history has only a compact one, it asks a worker for the rest.
 */
export async function closedEnvelope(context: ClientContext, run: DescribedRun, timeoutMs = 3000): Promise<Envelope> {
  const recorded = await recordedEnvelope(context, run);
  const compact = run.status.name === "CANCELLED" || rootOf(run) !== undefined;
  if (!compact || recorded.status === "interrupted") return recorded;

  const reply = await askWorker(context, run, { name: wire.result, timeoutMs }).catch(() => undefined);
  if (reply === undefined || reply.unanswered !== undefined) return recorded;
  const whole = normalizeEnvelope(reply.value);
  return isOpenStatus(whole.status) ? recorded : whole;
}

/** Returns the envelope that history recorded when the run closed. It needs no worker. */
export async function recordedEnvelope(context: ClientContext, run: DescribedRun): Promise<Envelope> {
  if (run.status.name === "CANCELLED") {
    const memo = run.memo?.[wire.envelopeMemo];
    return { ...(isEnvelope(memo) ? normalizeEnvelope(memo) : bareEnvelope(context, run)), status: "cancelled" };
  }
  try {
    const result = await context.temporal.workflow.getHandle(run.workflowId, run.runId, { followRuns: false }).result();
    if (!isEnvelope(result)) throw notPerdureRun(run);
    return normalizeEnvelope(result);
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const failure = error.cause instanceof ApplicationFailure ? error.cause : undefined;
    if (isEnvelope(failure?.details?.[0])) return normalizeEnvelope(failure?.details?.[0]);

    // The run recorded no envelope, because the server or the SDK ended it.
    const failed = run.status.name === "FAILED";
    const code = failed ? (failure?.type ?? "workflow_failed") : run.status.name.toLowerCase();
    return {
      ...bareEnvelope(context, run),
      status: failed ? "failed" : "interrupted",
      status_detail: code,
      error: { code, message: error.cause?.message ?? error.message, data: {} },
    };
  }
}

/** Returns an envelope of what Temporal knows, for a run whose own cannot be read. The caller sets its status. */
export function bareEnvelope({ namespace }: ClientContext, run: DescribedRun): Envelope {
  const ended = run.closeTime?.toISOString();
  return normalizeEnvelope({
    run_id: run.workflowId,
    replay: { namespace, workflow_id: run.workflowId, run_id: run.runId },
    provenance: { workflow_id: run.type },
    timestamps: defined({ started_at: startedAt(run), ended_at: ended, updated_at: ended }),
    metadata: defined({ tags: run.memo?.[internalWire.tagsMemo] }),
    parent_run_id: rootOf(run) === undefined ? "" : run.parentExecution?.workflowId,
  });
}
