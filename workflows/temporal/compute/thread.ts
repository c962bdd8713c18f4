// What the workflows on one of a worker's threads know in common. None of it is in a history, so it may decide only
// what a workflow then records.

import { workflowInfo } from "@temporalio/workflow";
import { type SandboxServices, SERVICES_GLOBAL } from "../../../contracts/sandbox.js";

/** A worker of an earlier release, which may serve this bundle during an upgrade, lends only some of these, or none. */
const withoutWorker: SandboxServices = {
  realTime: () => workflowInfo().unsafe.now(),
  runWithin(_, call) {
    call();
    return true;
  },
  asUsersCode: (call) => call(),
  freeHeap: () => Number.MAX_SAFE_INTEGER,
  leastFreeHeap(call) {
    call();
    return freeHeap();
  },
  collectGarbage() {},
  cpuTime: () => realTime(),
};

export const { realTime, runWithin, asUsersCode, freeHeap, leastFreeHeap, collectGarbage, cpuTime }: SandboxServices = {
  ...withoutWorker,
  ...(globalThis as { [SERVICES_GLOBAL]?: Partial<SandboxServices> })[SERVICES_GLOBAL],
};

/** Each millisecond in which the thread computes nothing takes this many off its load. */
export const RECOVERY = 4;

let load = { ms: 0, at: 0 };

/** About how long the thread has been computing with no rest, and so how long a workflow's task may have waited. */
export function threadLoad(now = realTime()): number {
  return Math.max(0, load.ms - RECOVERY * Math.max(0, now - load.at));
}

export function addLoad(from: number, to: number): void {
  load = { ms: threadLoad(from) + (to - from), at: to };
}

/**
 * Names the async functions that have started and not ended. A timeout cannot be put on what follows an `await`. If
 * Temporal has to stop that, the name stays here for the task's next attempt to find.
 */
export const unfinished = new Set<string>();
