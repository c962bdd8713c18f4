import { hasPerson } from "../../contracts/approvers.js";
import type { PendingGate, Receipt } from "../../contracts/gates.js";
import { canonicalJson, defined } from "../../contracts/json.js";
import type { Encoded } from "../../contracts/values.js";
import type { Vote } from "../../definition/kinds/approval.js";
import { resolved, storeIfLarge } from "../calls/stored-values.js";
import type { RunContext } from "../context.js";
import { Value } from "../value.js";

/** The approver's value, as it was sent and as its schema parsed it. */
export interface Edit<V = Value> {
  sent: V;
  parsed: V;
}

/** The decisions that count at a gate with a quorum, and the edit that they are about. A checkpoint carries it. */
export interface Tally {
  votes: Vote[];
  edit?: Edit<Encoded>;
}

/** What a decision has done to a gate with a quorum. */
export interface Count {
  tally: Tally;
  receipt: Receipt;
  decides: boolean;
}

/** The fields of a gate's entry in `metadata.pending` that its tally changes. */
export type Standing = Pick<PendingGate, "approved_by" | "value">;

const approversIn = (votes: Vote[]): string[] => votes.flatMap(({ approved, who }) => (approved ? [who] : []));

export const standingOf = ({ votes, edit }: Tally): Standing =>
  defined({ approved_by: approversIn(votes), value: edit?.sent.wire });

/** Returns the edit, ready to keep, unless it is the value that the gate shows already. */
export async function changeOf(ctx: RunContext, shown: Value | undefined, edit: Edit): Promise<Tally["edit"]> {
  const { sent, parsed } = edit;
  if (shown && canonicalJson((await resolved(ctx, shown)).wire) === canonicalJson(sent.encoded.wire)) return undefined;
  return { sent: await storeIfLarge(ctx, sent), parsed: await storeIfLarge(ctx, parsed) };
}

export const editOf = ({ edit }: Tally): Edit | undefined =>
  edit && { sent: new Value(edit.sent), parsed: new Value(edit.parsed) };

/** Counts a decision. A change to the value voids the approvals before it, which were of another value. */
export function count(step: string, quorum: number, before: Tally, vote: Vote, change?: Tally["edit"]): Count {
  const earlier = change === undefined ? before.votes : [];
  if (vote.approved && hasPerson(approversIn(earlier), vote.who)) {
    const reason = `${JSON.stringify(vote.who)} has approved already, and counts once. The gate needs ${quorum - earlier.length} more`;
    return { tally: before, receipt: { outcome: "duplicate", reason }, decides: false };
  }
  // Someone who has approved may still reject, and that is then their one decision.
  const votes = [...earlier.filter(({ who }) => !hasPerson([who], vote.who)), vote];
  const tally = defined({ votes, edit: change ?? before.edit });
  if (!vote.approved || votes.length >= quorum) return { tally, receipt: { outcome: "taken", step }, decides: true };
  const restarted = (change !== undefined && before.votes.length > 0) || undefined;
  const progress = defined({ approved_by: approversIn(votes), needed: quorum - votes.length, restarted });
  return { tally, receipt: { outcome: "taken", step, ...progress }, decides: false };
}
