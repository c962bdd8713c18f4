// Agents may call each other in a circle, and a model may never stop. The limit on the depth of steps ends that, but two
// things would let such a run grow without bound before it got there. A model that was told of the limit would call again,
// at every level. And calls that overlap would multiply from level to level.
import { RunError } from "../../../contracts/errors.js";
import { limits } from "../../../contracts/limits.js";
import type { RunContext } from "../../context.js";
import { DELEGATED_TOO_DEEP, type Stop } from "../../ended.js";

/**
 * The key of a binding in every workflow that an agent has called, and in all below it: how many workflows an agent there
 * may have under way at once. Calls that overlap divide their caller's share.
 */
export const SHARE = "share";

export const isDelegated = ({ scope }: Pick<RunContext, "scope">): boolean => scope.get(SHARE) !== undefined;

/** Returns how many of `wanted` workflows may be under way at once here, and the share that each then gets. */
export function divideShare({ scope }: RunContext, wanted: number): { atOnce: number; share: number } {
  const own = (scope.get(SHARE)?.encoded.wire as number | undefined) ?? Math.max(wanted, limits.overlappingWorkflows);
  const atOnce = Math.max(1, Math.min(wanted, own));
  return { atOnce, share: Math.floor(own / atOnce) };
}

/** Returns the error for a step that is too deep. Below an agent, nothing may catch it, and no model is told of it. */
export function tooDeep(ctx: RunContext): RunError {
  const reason = `steps nest deeper than the limit of ${limits.stepDepth}`;
  if (!isDelegated(ctx)) return new RunError("limit_exceeded", reason);
  const data = { reason: DELEGATED_TOO_DEEP };
  return new RunError("limit_exceeded", `${reason}. Do agents call each other without end?`, { data });
}

/** The first agent of the chain fails with that error as with any other, so that its step's `catch` may handle it. */
export function leavingAgent(ctx: RunContext, stop: Stop): Stop {
  if (!RunError.is(stop) || stop.data?.reason !== DELEGATED_TOO_DEEP || isDelegated(ctx)) return stop;
  return new RunError(stop.code, stop.reason, { step: stop.step });
}
