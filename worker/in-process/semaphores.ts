import type { Semaphores } from "../../activities/semaphores/semaphores.js";
import { Semaphore, type SemaphoreEntry, type Verdict, type VerdictMessage } from "../../contracts/semaphore.js";
import type { StorageConfig } from "../../storage/open-storage.js";
import type { Storage } from "../../storage/storage.js";
import type { Clock } from "./clock.js";

type Deliver = (workflowId: string, message: VerdictMessage) => void;

/** One key's semaphore, with the way to each claim's run. */
class MemorySemaphore {
  readonly rules = new Semaphore({ aheadMs: 0, graceMs: 0, backlogMs: 0 });
  private readonly runs = new Map<string, { clock: Clock; deliver: Deliver }>();
  private clearTimer?: () => void;

  constructor(private readonly key: string) {}

  post(entries: SemaphoreEntry[], run: { clock: Clock; deliver: Deliver }): Verdict | undefined {
    const { key, rules, runs } = this;
    const now = run.clock.now();
    for (const entry of entries) {
      if ("claim" in entry) runs.set(entry.claim.ticket, run);
      else runs.delete(entry.release);
    }
    const { verdicts, decided } = rules.post(entries, now);
    for (const { ticket, workflow, verdict } of decided)
      if (verdict !== undefined)
        runs.get(ticket)?.deliver(workflow.workflowId, { type: "verdict", key, ticket, verdict });

    // Only a run that waits has a timer, so that none keeps the process alive.
    this.clearTimer?.();
    const waiter = runs.get(rules.waiting()[0]?.ticket ?? "");
    const wakeAt = rules.wakeAt(now);
    if (waiter !== undefined && wakeAt !== undefined)
      this.clearTimer = waiter.clock.after(Math.ceil(wakeAt - waiter.clock.now()), () => this.post([], waiter));
    return verdicts[0] ?? undefined;
  }
}

const forFoldersAndBuckets = new Map<string, MemorySemaphore>();
const forOwnStores = new WeakMap<Storage, Map<string, MemorySemaphore>>();

/** The runs of this process share their semaphores, but for those on stores of their own, as in tests. */
function sharedBy(storage: StorageConfig | undefined): Map<string, MemorySemaphore> {
  if (typeof storage !== "object" || storage === null || !("put" in storage)) return forFoldersAndBuckets;
  const shared = forOwnStores.get(storage) ?? new Map<string, MemorySemaphore>();
  forOwnStores.set(storage, shared);
  return shared;
}

/** Returns one in-process run's access to the semaphores. */
export function memorySemaphores(storage: StorageConfig | undefined, clock: Clock, deliver: Deliver): Semaphores {
  const shared = sharedBy(storage);
  return {
    certain: true,
    claimsOn: async (key) => shared.get(key)?.rules.state.claims ?? [],
    async post(key, entry) {
      const semaphore = shared.get(key) ?? new MemorySemaphore(key);
      // The map is in the order of last use, so those that have had time to become idle come first.
      shared.delete(key);
      for (const [other, { rules }] of shared) if (!(rules.isIdle(clock.now()) && shared.delete(other))) break;
      const verdict = semaphore.post([entry], { clock, deliver });
      if (!semaphore.rules.isIdle(clock.now())) shared.set(key, semaphore);
      return verdict;
    },
  };
}
