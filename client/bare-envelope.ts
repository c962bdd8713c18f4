import type { Envelope } from "../contracts/envelope.js";
import { defined } from "../contracts/json.js";
import { normalizeEnvelope } from "../contracts/normalize-envelope.js";
import type { ClientContext } from "./context.js";
import { type DescribedRun, rootOf } from "./describe-run.js";

/**
 * Returns an envelope with only what Temporal knows, for a run whose own is unavailable. The caller sets its status.
 */
export function bareEnvelope({ namespace }: ClientContext, run: DescribedRun): Envelope {
  const ended = run.closeTime?.toISOString();
  return normalizeEnvelope({
    run_id: run.workflowId,
    replay: { namespace, workflow_id: run.workflowId, run_id: run.runId },
    provenance: { workflow_id: run.type },
    timestamps: defined({ started_at: run.startTime.toISOString(), ended_at: ended, updated_at: ended }),
    parent_run_id: rootOf(run) === undefined ? "" : run.parentExecution?.workflowId,
  });
}
