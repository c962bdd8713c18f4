import { answer, type Delivery } from "../client/answer.js";
import { askWorker } from "../client/ask-worker.js";
import type { ClientContext } from "../client/context.js";
import { isOpen } from "../client/describe-run.js";
import { hasPerson, isListed } from "../contracts/approvers.js";
import type { PendingGate } from "../contracts/gates.js";
import { internalWire } from "../contracts/wire.js";
import { type Identity, requirePermission } from "./identity.js";
import { visibleRun } from "./visible-run.js";

/** A decision, less what comes from the identity. */
export interface Verdict {
  approved: boolean;
  step?: string;
  note?: string;
  value?: unknown;
  /** The `since` of the gate that the person was shown. A gate that has opened at that path later refuses the decision. */
  since?: string;
}

const roleAt = (gate: PendingGate, { roles = [] }: Identity): string | undefined =>
  roles.find((role) => isListed(gate, { role }));

/** Whether the gate still waits for a decision that this person may give. */
export function mayDecide(identity: Identity, gate: PendingGate): boolean {
  const { who, can } = identity;
  if (gate.kind !== "approval" || !can.includes("approve")) return false;
  const listed = isListed(gate, { who, role: roleAt(gate, identity) });
  return listed && !hasPerson(gate.exclude, who) && !hasPerson(gate.approved_by, who);
}

/** Decides at a gate as this person. It throws unless they have the permission `approve`, and may see the run. */
export async function decide(
  context: ClientContext,
  identity: Identity,
  id: string,
  { since, ...verdict }: Verdict,
): Promise<Delivery> {
  requirePermission(identity, "approve");
  const { runId, root } = await visibleRun(context, identity, id);
  return context.call(async () => {
    const query = { name: internalWire.gate, args: [verdict.step ?? null] };
    const reply = isOpen(root) ? await askWorker<PendingGate | null>(context, root, query) : undefined;
    const gate = reply?.unanswered === undefined ? reply?.value : undefined;
    if (since !== undefined && gate?.since !== since) return { outcome: "refused", reason: "the gate has closed" };
    const role = gate ? roleAt(gate, identity) : identity.roles?.[0];
    return answer(context, runId, "approval", { ...verdict, who: identity.who, role });
  });
}
