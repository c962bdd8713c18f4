import { digestJson } from "../../contracts/digest-json.js";
import { aspectOf } from "../../contracts/follow.js";
import type { PendingGate } from "../../contracts/gates.js";
import { defined, type Json } from "../../contracts/json.js";
import type { StandingGate } from "../../contracts/upgrade.js";
import type { RunContext } from "../context.js";
import type { GateSpec, LiveGate } from "../gates/gates.js";
import { standingOf, type Tally } from "../gates/quorum.js";

/** A wait whose time has run out during an upgrade lasts this much longer, for the answers that came in time to arrive. */
export const GRACE_MS = 3_000;

/** Returns a digest of what a gate asks, and of whom. */
export function questionOf(spec: GateSpec<unknown>): string {
  const { prompt, approvers, exclude, quorum, on, key, value, artifacts } = spec;
  const shown = { value: value?.encoded.wire, artifacts: artifacts?.encoded.wire };
  return digestJson(defined({ prompt, approvers, exclude, quorum, on, key, ...shown }) as unknown as Json);
}

/** Returns the `reason` of the gate that was open at `ctx.path` when the run was upgraded. */
export async function carriedReason(ctx: RunContext): Promise<string | undefined> {
  const found = await ctx.execution.follower?.lookUp(ctx, { step: aspectOf(ctx.path, "gate"), inputs: null });
  return (found?.entry?.output.wire as StandingGate | undefined)?.pending.reason;
}

/**
 * Returns the gate that was open here when the run was upgraded, as the new code describes it. It keeps its times. It keeps
 * a quorum's decisions only if it asks what it asked them.
 */
export async function takeOverGate(
  ctx: RunContext,
  spec: GateSpec<unknown>,
  described: PendingGate,
): Promise<Pick<LiveGate, "pending" | "tally"> | undefined> {
  const { follower, planner } = ctx.execution;
  const isSameGate = ({ pending }: StandingGate): boolean =>
    pending.kind === spec.kind && pending.reason === spec.reason;
  const earlier = await follower?.takeOver(ctx, "gate", { fits: isSameGate });
  if (earlier === undefined) return undefined;
  const stays = earlier.question === questionOf(spec);
  planner?.found({ step: ctx.path, is: "gate", fate: stays ? "stays" : "changes" });
  const { since, deadline } = earlier.pending;
  const tally = stays ? (earlier.tally as Tally | undefined) : undefined;
  return { pending: defined({ ...described, since, deadline, ...(tally && standingOf(tally)) }), tally };
}
