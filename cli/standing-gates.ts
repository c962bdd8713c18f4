import type { Envelope } from "../contracts/envelope.js";
import type { PendingGate } from "../contracts/gates.js";
import { FINALLY } from "../definition/workflow.js";

/**
 * Returns the gates that will stay open until they are answered. A cancellation is about to close the others, but reaches
 * neither a `finally` nor the compensations that it has started.
 */
export function standingGates({ status, cancellation, metadata: { pending = [] } }: Envelope): PendingGate[] {
  if (status !== "cancelling") return pending;
  const requestedAt = Date.parse(cancellation.requested_at ?? "");
  return pending.filter(({ step, since }) => Date.parse(since) >= requestedAt || step.split("/").includes(FINALLY));
}
