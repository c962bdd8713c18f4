import { type Acquired, acquirePermit, type Claim, releasePermit } from "../../contracts/semaphore.js";
import { type Handler, handle } from "../handler.js";
import type { Semaphores } from "./semaphores.js";
import { abandonedHandler, temporalSemaphores } from "./temporal-semaphores.js";

/**
 * Whether whoever holds `key` waits, directly or through others, for one of the keys that the claim is holding. Every claim
 * is queued before it looks, so the one that closes a circle sees it.
 */
async function isDeadlocked(semaphores: Semaphores, key: string, { holding }: Claim): Promise<boolean> {
  const blocked = new Set(holding);
  for (const held of blocked) {
    if (held === key) return true;
    for (const claim of await semaphores.claimsOn(held)) {
      if (claim.verdict === undefined) for (const other of claim.holding ?? []) blocked.add(other);
    }
  }
  return false;
}

export function semaphoreHandlers(semaphores: Semaphores = temporalSemaphores()): Handler[] {
  return [
    handle(acquirePermit, async ({ key, claim }): Promise<Acquired> => {
      const verdict = await semaphores.post(key, { claim });
      if (verdict !== undefined) return { verdict };
      return (await isDeadlocked(semaphores, key, claim)) ? { deadlock: true } : { certain: semaphores.certain };
    }),
    handle(releasePermit, ({ key, ticket }) => semaphores.post(key, { release: ticket }).then(() => null)),
    abandonedHandler,
  ];
}
