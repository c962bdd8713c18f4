import {
  type AcquireRequest,
  acquirePermit,
  awaitGrant,
  type GrantMessage,
  releasePermit,
} from "../../contracts/semaphore.js";
import { digest } from "../../contracts/text.js";
import { runOperation } from "../calls/retrying.js";
import { nonCancellable, type RunContext, rootContext } from "../context.js";
import type { Execution } from "./execution.js";

/** A claim that waits is made again now and then, in case someone has terminated its semaphore. */
const ASK_AGAIN_MS = { first: 30_000, longest: 3_600_000 };

export interface Permit {
  grantedAt: number;
  /** Gives the permit up. The step does not wait for that, but the workflow does before it closes. */
  release(): void;
}

/** A workflow's claims on [semaphores](../../contracts/semaphore.ts). Waiting for one takes no activity slot. */
export class Permits {
  /** By ticket, for as long as the claim stands: what tells its step of the grant. */
  private readonly claims = new Map<string, (at: number) => void>();

  constructor(private readonly execution: Execution) {}

  /** Waits for a permit. Returns `undefined` if its holder is itself waiting for one that the claim is `holding`. */
  async acquire(
    ctx: RunContext,
    claim: Omit<AcquireRequest, "ticket">,
    onWait?: () => void,
  ): Promise<Permit | undefined> {
    const { host } = this.execution;
    const ticket = digest(`${host.runId}\n${ctx.path}\n${host.random()}`);
    const granted = new Promise<number>((resolve) => this.claims.set(ticket, resolve));
    const release = (): void => this.release(ctx, claim.key, ticket);
    let permit: Permit | undefined;
    try {
      for (let waitMs = ASK_AGAIN_MS.first; ; waitMs = Math.min(waitMs * 2, ASK_AGAIN_MS.longest)) {
        const asked = await runOperation(ctx, acquirePermit, { ...claim, ticket });
        if (asked.deadlock) return undefined;
        if (asked.grantedAt === undefined && waitMs === ASK_AGAIN_MS.first) onWait?.();
        const grantedAt =
          asked.grantedAt ??
          (await (asked.unannounced
            ? runOperation(ctx, awaitGrant, { key: claim.key, ticket })
            : this.waitFor(ctx, granted, waitMs)));
        if (grantedAt === undefined) continue;
        permit = { grantedAt, release };
        return permit;
      }
    } finally {
      if (permit === undefined) release();
    }
  }

  receive({ key, ticket, at }: GrantMessage): void {
    const tell = this.claims.get(ticket);
    if (tell !== undefined) tell(at);
    else if (this.execution.lifecycle.ending === undefined) this.release(rootContext(this.execution), key, ticket);
  }

  private waitFor(ctx: RunContext, granted: Promise<number>, ms: number): Promise<number | undefined> {
    const { execution } = this;
    return ctx.cancellation.within((waiting) => {
      const timer = execution.host.sleep(ms, `${ctx.path}: queue`, waiting).then(() => undefined);
      return execution.busyWith(Promise.race([granted, timer]));
    });
  }

  /** A release that fails does no lasting harm, since the semaphore reminds its holders, and checks on them. */
  private release(ctx: RunContext, key: string, ticket: string): void {
    this.claims.delete(ticket);
    this.execution.background.add(runOperation(nonCancellable(ctx), releasePermit, { key, ticket }).catch(() => {}));
  }
}
