import type { QueuedClaim, SemaphoreEntry, Verdict } from "../../contracts/semaphore.js";

/** Where a host keeps the claims on each key. */
export interface Semaphores {
  /** Returns the verdict, if the entry is a claim that has one. */
  post(key: string, entry: SemaphoreEntry): Promise<Verdict | undefined>;
  claimsOn(key: string): Promise<readonly QueuedClaim[]>;
  /** A claim is never lost. */
  certain?: true;
}
