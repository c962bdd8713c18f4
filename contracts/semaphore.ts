// A semaphore lets the workflows of any number of runs take turns, for as long as each needs: a permit may be held for days,
// across restarts. That sets it apart from a limiter, whose permits are a worker's, and last for one call. A workflow asks
// through an activity, which returns at once. If it has to wait, it is later sent a `granted` message.
import { operation } from "./operations.js";

export const semaphoreWire = {
  type: "perdure.semaphore",
  /** Update: a {@link Claim}, giving its `grantedAt` or `null`. */
  claim: "perdure.claim",
  /** Update: a ticket. */
  release: "perdure.release",
  /** Query: the claims. */
  claims: "perdure.claims",
} as const;

/** A workflow's request for a permit. */
export interface Claim {
  /** Names the claim, so that asking again is harmless. */
  ticket: string;
  /** How many claims may hold a permit at once. */
  limit: number;
  /** The keys whose permits cannot be released until this claim has had its turn. */
  holding: string[];
  /** Who asks, in Temporal. */
  workflow?: { workflowId: string; runId: string };
  /** Absent while it waits. */
  grantedAt?: number;
}

/** From a semaphore to a workflow. It may come more than once. */
export type GrantMessage = { type: "granted"; key: string; ticket: string; at: number };

/** Adds a claim at the end, unless its ticket is there already, in which case that keeps its place. */
export function withClaim(claims: readonly Claim[], claim: Claim): Claim[] {
  const known = claims.find(({ ticket }) => ticket === claim.ticket);
  if (known === undefined) return [...claims, claim];
  return claims.map((each) => (each === known ? { ...claim, grantedAt: known.grantedAt } : each));
}

/** Gives the free permits to the claims that have waited longest. */
export function withGrants(claims: readonly Claim[], now: number): Claim[] {
  let held = claims.filter(({ grantedAt }) => grantedAt !== undefined).length;
  let isBlocked = false;
  return claims.map((claim) => {
    if (claim.grantedAt !== undefined) return claim;
    isBlocked ||= held >= claim.limit;
    if (isBlocked) return claim;
    held++;
    return { ...claim, grantedAt: now };
  });
}

export interface AcquireRequest extends Pick<Claim, "ticket" | "limit" | "holding"> {
  key: string;
}

/** Without `grantedAt`, the claim waits. */
export interface Acquired {
  grantedAt?: number;
  /** Its turn can never come. */
  deadlock?: true;
  /** No message will bring the grant, as in process, so {@link awaitGrant} must. */
  unannounced?: true;
}

export const acquirePermit = operation<AcquireRequest, Acquired>("perdure.acquire");

export const awaitGrant = operation<{ key: string; ticket: string }, number | undefined>("perdure.grant");

/** Gives up a permit, or a place in the queue. */
export const releasePermit = operation<{ key: string; ticket: string }, null>("perdure.release");

/** Returns the tickets of those claims whose workflows have closed. */
export const findAbandoned = operation<Claim[], string[]>("perdure.abandoned");
