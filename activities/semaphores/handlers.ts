import {
  type Acquired,
  type AcquireRequest,
  acquirePermit,
  awaitGrant,
  releasePermit,
} from "../../contracts/semaphore.js";
import { type Handler, handle } from "../handler.js";
import type { Semaphores } from "./semaphores.js";
import { abandonedHandler, temporalSemaphores } from "./temporal-semaphores.js";

/**
 * Whether whoever holds `key` waits, directly or through others, for one of the keys in `holding`. Every claim is queued
 * before it looks, so the one that closes a circle sees it.
 */
async function isDeadlocked(semaphores: Semaphores, { key, holding }: AcquireRequest): Promise<boolean> {
  const blocked = new Set(holding);
  for (const held of blocked) {
    if (held === key) return true;
    for (const claim of await semaphores.claimsOn(held)) {
      if (claim.grantedAt === undefined) for (const other of claim.holding) blocked.add(other);
    }
  }
  return false;
}

export function semaphoreHandlers(semaphores: Semaphores = temporalSemaphores): Handler[] {
  return [
    handle(acquirePermit, async (request): Promise<Acquired> => {
      const { key, ...claim } = request;
      const grantedAt = await semaphores.claim(key, claim);
      if (grantedAt !== undefined) return { grantedAt };
      if (await isDeadlocked(semaphores, request)) return { deadlock: true };
      return semaphores.waitFor === undefined ? {} : { unannounced: true };
    }),
    handle(awaitGrant, async ({ key, ticket }, { signal }) => semaphores.waitFor?.(key, ticket, signal)),
    handle(releasePermit, ({ key, ticket }) => semaphores.release(key, ticket).then(() => null)),
    abandonedHandler,
  ];
}
