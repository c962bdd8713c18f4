import {
  acquirePermit,
  type Claim,
  releasePermit,
  type Verdict,
  type VerdictMessage,
} from "../../contracts/semaphore.js";
import { digest } from "../../contracts/text.js";
import type { StandingClaim } from "../../contracts/upgrade.js";
import { runOperation } from "../calls/retrying.js";
import { CancellationToken } from "../cancellation.js";
import { nonCancellable, type RunContext, rootContext } from "../context.js";
import type { Execution } from "./execution.js";

/**
 * A claim that waits is made again, in case someone has terminated its semaphore. The interval doubles without end, since no
 * checkpoint is taken meanwhile: a wait of months must leave little history, even in a shard whose items all wait.
 */
const ASK_AGAIN_MS = 300_000;

/** A claim that has its verdict, and must be released whichever that is. A checkpoint may hold it. */
export interface Permit {
  key: string;
  ticket: string;
  verdict: Verdict;
}

export type Terms = Omit<Claim, "ticket" | "workflow">;

/** When the work of a permit that cannot be superseded may start. */
export const grantedAt = ({ verdict }: Permit): number => ("grantedAt" in verdict ? verdict.grantedAt : 0);

/** Thrown for a claim whose turn can never come, since the permit's holder waits for one that the claim is `holding`. */
export class Deadlock extends Error {}

/** A workflow's claims on [semaphores](../../contracts/semaphore.ts). Waiting for one takes no activity slot. */
export class Permits {
  /** How many claims wait for their verdicts. */
  waiting = 0;
  /** By ticket, for as long as the claim stands: what tells its step of the verdict. */
  private readonly claims = new Map<string, (verdict: Verdict) => void>();
  /** By ticket: the claims that this workflow's steps have made. */
  private readonly made = new Map<string, StandingClaim>();
  /** By ticket: the claims that a root keeps after an upgrade, for the steps that are to make them again. */
  private readonly carried = new Map<string, StandingClaim>();
  /** By key: what takes back a permit whose release has been put off. */
  private readonly lingering = new Map<string, () => Permit>();

  constructor(private readonly execution: Execution) {}

  /** Waits for a verdict. `onWait` is called if there is none at once. */
  async acquire(ctx: RunContext, key: string, terms: Terms, onWait?: () => void): Promise<Permit> {
    const kept = this.lingering.get(key)?.();
    if (kept !== undefined) return kept;
    const { runId: workflowId, firstRunId } = this.execution.host;
    // A claim that an upgrade has carried keeps its ticket, and so its permit or its place in the queue.
    const { follower } = this.execution;
    const carried = follower && (await follower.takeOver<string>(ctx, "permit", { inputs: key }));
    const ticket = carried ?? digest(`${workflowId}\n${ctx.path}\n${this.execution.host.random()}`);
    const claim = { ...terms, ticket, workflow: { workflowId, firstRunId } };
    this.carried.delete(ticket);
    this.made.set(ticket, { path: ctx.path, key, claim });
    const told = new Promise<Verdict>((resolve) => this.claims.set(ticket, resolve));
    try {
      for (let waitMs = ASK_AGAIN_MS; ; waitMs *= 2) {
        const asked = await runOperation(ctx, acquirePermit, { key, claim });
        if (asked.deadlock) throw new Deadlock();
        if (asked.verdict === undefined && waitMs === ASK_AGAIN_MS) onWait?.();
        const verdict = asked.verdict ?? (await this.waitFor(ctx, told, asked.certain ? undefined : waitMs));
        if (verdict !== undefined) return { key, ticket, verdict };
      }
    } catch (error) {
      this.release({ key, ticket }, ctx);
      throw error;
    }
  }

  standing(): StandingClaim[] {
    return [...this.made.values(), ...this.carried.values()];
  }

  carriedClaims(): StandingClaim[] {
    return [...this.carried.values()];
  }

  carry(claims: readonly StandingClaim[]): void {
    for (const each of claims) {
      this.carried.set(each.claim.ticket, each);
      this.keep(each.claim);
    }
  }

  /** Releases the carried claims whose paths pass the test. A child may have released one already, which does no harm. */
  dropCarried(isOver: (path: string) => boolean): void {
    for (const [ticket, { path, key }] of this.carried) {
      if (!isOver(path)) continue;
      this.carried.delete(ticket);
      this.release({ key, ticket });
    }
  }

  /** Takes over a permit from the history before this one. */
  keep({ ticket }: Pick<Permit, "ticket">): void {
    this.claims.set(ticket, () => {});
  }

  /**
   * Gives a permit up. No step waits for that, but the workflow does before it closes. A release that fails does no lasting
   * harm, since the semaphore reminds its holders, and checks on them.
   */
  release({ key, ticket }: Pick<Permit, "key" | "ticket">, ctx = rootContext(this.execution)): void {
    this.claims.delete(ticket);
    this.made.delete(ticket);
    this.execution.background.add(runOperation(nonCancellable(ctx), releasePermit, { key, ticket }).catch(() => {}));
  }

  /** Gives a permit up after `ms`, or as the workflow closes, unless one of its steps has asked for the key by then. */
  releaseLater(permit: Permit, ms: number): void {
    const { execution, lingering } = this;
    const timer = new CancellationToken();
    const release = (): void => this.release(takeBack());
    function takeBack(): Permit {
      timer.cancel();
      lingering.delete(permit.key);
      execution.background.deferred.delete(release);
      return permit;
    }
    lingering.set(permit.key, takeBack);
    execution.background.deferred.add(release);
    execution.setTimer(ms, "keep the permit for the next step", timer, () => void (timer.cancelled || release()));
  }

  receive(message: VerdictMessage): void {
    const tell = this.claims.get(message.ticket);
    if (tell !== undefined) tell(message.verdict);
    else if (this.execution.lifecycle.ending === undefined) this.release(message);
  }

  /** Returns `undefined` when it is time to ask again. That time varies, so that a crowd does not ask all at once. */
  private waitFor(ctx: RunContext, told: Promise<Verdict>, ms: number | undefined): Promise<Verdict | undefined> {
    const { execution } = this;
    const wait = ctx.cancellation.within((waiting) =>
      waiting.wait<Verdict | undefined>((resolve) => {
        void told.then(resolve);
        if (ms === undefined) return;
        execution.setTimer(ms * (1 + execution.host.random()), "ask for the permit again", waiting, () =>
          resolve(undefined),
        );
      }),
    );
    this.waiting++;
    wait.finally(() => this.waiting--).catch(() => {});
    return execution.busyWith(wait);
  }
}
