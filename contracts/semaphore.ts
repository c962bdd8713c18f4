// A semaphore lets the workflows of any number of runs take turns on a key, for as long as each needs: a permit may be held
// for days, across restarts. Threads, a workflow's `concurrency` and `debounce`, and a tool's keyed `limits` all use one. That
// sets it apart from a limiter, whose permits are a worker's, and which is quicker for the one key that every call shares.
//
// A workflow asks through an activity, which returns at once. If it has to wait, it is later sent the verdict in a message.
// This file has the rules. `workflows/temporal/semaphore.ts` runs them as a workflow, and `activities/semaphores/` in memory.
import { operation } from "./operations.js";

export const semaphoreWire = {
  type: "perdure.semaphore",
  /** Update: a list of {@link SemaphoreEntry}, giving for each its claim's verdict, or `null`. */
  post: "perdure.semaphore.post",
  /** Query: the claims. */
  claims: "perdure.semaphore.claims",
} as const;

/** A permit, whose work may start at `grantedAt`, or else the id of the later run that goes on in the claim's place. */
export type Verdict = { grantedAt: number } | { supersededBy: string };

/** A workflow's request for a permit. Each claim brings its own terms, so a semaphore needs no setting up. */
export interface Claim {
  /** Names the claim, so that asking again is harmless. */
  ticket: string;
  /** Who asks. `firstRunId` tells it from other workflows that have had its id. */
  workflow: { workflowId: string; firstRunId?: string };
  /** How many claims may hold a permit at once. Default: any number. */
  limit?: number;
  /** The least time between two grants. */
  gapMs?: number;
  /** When its run started. Claims are served in that order, and otherwise in the order in which they came. */
  startedAt?: number;
  /** Of claims whose `startedAt` are within `ms` of each other, and within `maxMs` of the first, only the last is granted. */
  debounce?: { ms: number; maxMs?: number };
  /** The keys whose permits cannot be released until this claim has had its turn. */
  holding?: string[];
}

export type SemaphoreEntry = { claim: Claim } | { release: string };

export interface QueuedClaim extends Claim {
  askedAt: number;
  verdict?: Verdict;
}

export interface SemaphoreState {
  v: 1;
  claims: QueuedClaim[];
  /** When a gap next allows a grant. */
  nextGrantAt?: number;
  /** The latest debounced claims: when they started, and which of them has gone on. */
  debounced?: { from: number; to: number; winner: string; until: number };
}

/** What a host allows for the lateness of its timers and its workers. */
export interface Slack {
  /** Under a gap, permits are granted this long before their work may start. */
  aheadMs: number;
  /** A debounce waits this much longer, for runs that have started and have yet to ask. */
  graceMs: number;
  /** It waits up to this long for workers that are behind, and remembers its winner as long, for a run that is later still. */
  backlogMs: number;
}

const hasRoom = ({ limit = Number.POSITIVE_INFINITY }: Claim, held: number): boolean => held < limit;

export class Semaphore {
  constructor(
    private readonly slack: Slack,
    readonly state: SemaphoreState = { v: 1, claims: [] },
  ) {}

  /** Applies the entries. Returns the verdict of each claim among them that has one, and all the verdicts that are new. */
  post(entries: readonly SemaphoreEntry[], now: number): { verdicts: (Verdict | null)[]; decided: QueuedClaim[] } {
    const posted = entries.map((entry) => ("claim" in entry ? this.add(entry.claim, now) : this.remove(entry.release)));
    const waiting = this.waiting();
    this.debounce(now);
    this.grant(now);
    return {
      verdicts: posted.map((claim) => claim?.verdict ?? null),
      decided: waiting.filter(({ verdict }) => verdict !== undefined),
    };
  }

  /** When the passing of time will next change something, so that `post` should be called with no entries. */
  wakeAt(now: number): number | undefined {
    const { claims, nextGrantAt = now, debounced } = this.state;
    if (claims.length === 0) return this.isIdle(now) ? undefined : Math.max(nextGrantAt, debounced?.until ?? now);
    const burst = this.firstBurst();
    if (burst !== undefined) return burst.dueAt;
    // The gap may have passed already, as while the semaphore was continuing as new.
    return this.waiting().length === 0 || this.isFull() ? undefined : Math.max(now, nextGrantAt - this.slack.aheadMs);
  }

  /** Whether the next claim waits for a holder to release its permit, and not only for time to pass. */
  isFull(): boolean {
    const waiting = this.waiting();
    return waiting[0] !== undefined && !hasRoom(waiting[0], this.state.claims.length - waiting.length);
  }

  /** A semaphore that is idle is as good as a new one. */
  isIdle(now: number): boolean {
    const { claims, nextGrantAt = now, debounced } = this.state;
    return claims.length === 0 && nextGrantAt <= now && (debounced?.until ?? now) <= now;
  }

  waiting(): QueuedClaim[] {
    return this.state.claims.filter(({ verdict }) => verdict === undefined);
  }

  private add(claim: Claim, now: number): QueuedClaim {
    const { claims, debounced } = this.state;
    const known = claims.find(({ ticket }) => ticket === claim.ticket);
    // An upgrade hands a claim from one workflow of its run to another.
    if (known !== undefined) return Object.assign(known, { workflow: claim.workflow });
    const { startedAt = Number.POSITIVE_INFINITY, debounce } = claim;
    const isLate = debounce && debounced && startedAt < debounced.to && startedAt >= debounced.from - debounce.ms;
    const queued = { ...claim, askedAt: now, verdict: isLate ? { supersededBy: debounced.winner } : undefined };
    claims.splice(claims.findLastIndex((other) => (other.startedAt ?? 0) <= startedAt) + 1, 0, queued);
    return queued;
  }

  private remove(ticket: string): undefined {
    this.state.claims = this.state.claims.filter((claim) => claim.ticket !== ticket);
  }

  private grant(now: number): void {
    const { state } = this;
    const waiting = this.waiting();
    let held = state.claims.length - waiting.length;
    for (const claim of waiting) {
      const grantedAt = Math.max(now, state.nextGrantAt ?? now);
      if (claim.debounce || !hasRoom(claim, held) || grantedAt > now + this.slack.aheadMs) return;
      claim.verdict = { grantedAt };
      if (claim.gapMs !== undefined) state.nextGrantAt = grantedAt + claim.gapMs;
      held++;
    }
  }

  /** Returns the earliest debounced claims that belong together, and when no later one can join them any more. */
  private firstBurst(): { claims: QueuedClaim[]; from: number; to: number; dueAt: number } | undefined {
    const claims: QueuedClaim[] = [];
    let [from, to, closesAt, askedBy] = [0, 0, Number.POSITIVE_INFINITY, 0];
    for (const claim of this.waiting()) {
      const { startedAt = claim.askedAt, debounce } = claim;
      if (debounce === undefined || startedAt > closesAt) break;
      if (claims.push(claim) === 1) from = startedAt;
      to = startedAt;
      closesAt = Math.min(to + debounce.ms, from + (debounce.maxMs ?? Number.POSITIVE_INFINITY));
      // A run that asks late shows that the workers are behind, so the runs after it will be late too.
      askedBy = Math.max(askedBy, claim.askedAt + Math.min(claim.askedAt - startedAt, this.slack.backlogMs));
    }
    return claims.length === 0
      ? undefined
      : { claims, from, to, dueAt: Math.max(closesAt, askedBy) + this.slack.graceMs };
  }

  private debounce(now: number): void {
    for (let burst = this.firstBurst(); burst !== undefined && burst.dueAt <= now; burst = this.firstBurst()) {
      const { claims, from, to } = burst;
      const last = claims.at(-1) as QueuedClaim;
      const winner = last.workflow.workflowId;
      for (const claim of claims) claim.verdict = claim === last ? { grantedAt: now } : { supersededBy: winner };
      this.state.debounced = { from, to, winner, until: now + this.slack.backlogMs };
    }
  }
}

/** From a semaphore to a workflow. It may come more than once. */
export type VerdictMessage = { type: "verdict"; key: string; ticket: string; verdict: Verdict };

/** Without a `verdict`, the claim waits. */
export interface Acquired {
  verdict?: Verdict;
  /** Its turn can never come. */
  deadlock?: true;
  /** The semaphore cannot be lost, as one in memory cannot, so there is no need ever to ask again. */
  certain?: true;
}

export const acquirePermit = operation<{ key: string; claim: Claim }, Acquired>("perdure.acquire", { harmless: true });

/** Gives up a permit, or a place in the queue. */
export const releasePermit = operation<{ key: string; ticket: string }, null>("perdure.release", { harmless: true });

/** Returns the tickets of those claims whose workflows have closed. */
export const findAbandoned = operation<Pick<Claim, "ticket" | "workflow">[], string[]>("perdure.abandoned");
