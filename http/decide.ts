import { answer, type Delivery } from "../client/answer.js";
import type { ClientContext } from "../client/context.js";
import { hasPerson, isListed, roleAt } from "../contracts/approvers.js";
import type { PendingGate, Voucher } from "../contracts/gates.js";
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

/** Whether the gate still waits for a decision that this person may give. */
export function mayDecide({ who, roles, can }: Identity, gate: PendingGate): boolean {
  if (gate.kind !== "approval" || !can.includes("approve")) return false;
  const listed = isListed(gate, { who, role: roleAt(gate, roles) });
  return listed && !hasPerson(gate.exclude, who) && !hasPerson(gate.approved_by, who);
}

/** Decides at a gate as this person. It throws unless they have the permission `approve`, and may see the run. */
export async function decide(
  context: ClientContext,
  identity: Identity,
  id: string,
  { approved, step, note, value, since }: Verdict,
  voucher: Voucher = "handler",
): Promise<Delivery> {
  requirePermission(identity, "approve");
  const { who, roles } = identity;
  const { runId } = await visibleRun(context, identity, id);
  const decision = { approved, step, who, note, value };
  return context.call(() => answer(context, runId, "approval", decision, { vouched_by: voucher, roles, since }));
}
