import { EventEmitter, once } from "node:events";
import { type Claim, withClaim, withGrants } from "../../contracts/semaphore.js";

/** Where the claims on each key are kept. */
export interface Semaphores {
  /** Returns when the claim was granted, or `undefined` if it waits. */
  claim(key: string, claim: Claim): Promise<number | undefined>;
  release(key: string, ticket: string): Promise<void>;
  claimsOn(key: string): Promise<readonly Claim[]>;
  /** Waits for a grant, where no message will bring it. */
  waitFor?(key: string, ticket: string, signal: AbortSignal): Promise<number>;
}

/** Semaphores for the runs of one process. */
export function memorySemaphores(): Semaphores {
  const claims = new Map<string, readonly Claim[]>();
  const changes = new EventEmitter().setMaxListeners(0);
  const on = (key: string): readonly Claim[] => claims.get(key) ?? [];
  const grantOf = (key: string, ticket: string): number | undefined =>
    on(key).find((claim) => claim.ticket === ticket)?.grantedAt;

  function change(key: string, changed: Claim[]): void {
    if (changed.length === 0) claims.delete(key);
    else claims.set(key, withGrants(changed, Date.now()));
    changes.emit(key);
  }

  return {
    async claim(key, claim) {
      change(key, withClaim(on(key), claim));
      return grantOf(key, claim.ticket);
    },
    release: async (key, ticket) =>
      change(
        key,
        on(key).filter((claim) => claim.ticket !== ticket),
      ),
    claimsOn: async (key) => on(key),
    async waitFor(key, ticket, signal) {
      for (; ; await once(changes, key, { signal })) {
        const grantedAt = grantOf(key, ticket);
        if (grantedAt !== undefined) return grantedAt;
      }
    },
  };
}
