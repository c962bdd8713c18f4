import type { ClientContext } from "../client/context.js";
import type { Envelope } from "../contracts/envelope.js";
import { gateKey } from "./gate-questions.js";
import { standingGates } from "./standing-gates.js";

/** How long a run must stay idle to count as parked. It is longer than a child takes to report to its root. */
const SETTLE_MS = 600;
/** A run is not parked if one of its gates times out within this time. */
const SOON_MS = 5000;

/** Tells when a run is parked: it has gates open, and nothing else will happen until one is answered. */
export class ParkDetector {
  private idle?: { gates: string; since: number };

  constructor(private readonly context: ClientContext) {}

  async isParked(envelope: Envelope): Promise<boolean> {
    const gates = envelope.metadata.pending?.map(gateKey).join("\n") ?? "";
    if (gates === "" || !seemsParked(envelope) || !(await isIdle(this.context, envelope.run_id).catch(() => false))) {
      this.idle = undefined;
      return false;
    }
    if (this.idle?.gates !== gates) this.idle = { gates, since: Date.now() };
    return Date.now() - this.idle.since >= SETTLE_MS;
  }
}

function seemsParked(envelope: Envelope): boolean {
  const { pending = [], parked } = envelope.metadata;
  const endsSoon = pending.some(
    ({ deadline }) => deadline !== undefined && Date.parse(deadline) - Date.now() < SOON_MS,
  );
  return parked === true && standingGates(envelope).length > 0 && !endsSoon;
}

/**
 * Whether a run and all its descendants are idle: no activity is pending, and no workflow task. A root learns of its
 * children's work late, so its envelope alone cannot tell.
 */
async function isIdle(context: ClientContext, workflowId: string): Promise<boolean> {
  const { temporal, namespace } = context;
  const run = await temporal.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } });
  if (run.workflowExecutionInfo?.closeTime || run.pendingWorkflowTask || run.pendingActivities.length > 0) return false;
  for (const child of run.pendingChildren) {
    // A child has no Temporal run id until it has started.
    if (!child.runId || !(await isIdle(context, child.workflowId ?? ""))) return false;
  }
  return true;
}
