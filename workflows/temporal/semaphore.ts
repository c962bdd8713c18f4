import {
  allHandlersFinished,
  CancellationScope,
  condition,
  defineQuery,
  defineUpdate,
  scheduleLocalActivity,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { Invocation } from "../../contracts/operations.js";
import {
  findAbandoned,
  type QueuedClaim,
  Semaphore,
  type SemaphoreEntry,
  type SemaphoreState,
  type Slack,
  semaphoreWire,
  type Verdict,
} from "../../contracts/semaphore.js";
import { internalWire } from "../../contracts/wire.js";
import { INTERNAL } from "./descriptions.js";
import { signalled } from "./host.js";
import { continueOnCurrentVersion, isDueToContinue } from "./shared-workflow.js";

/** Temporal's timers may fire a second late. */
const SLACK: Slack = { aheadMs: 1_000, graceMs: 1_000, backlogMs: 30_000 };

/** How often the holders are checked for one that was terminated. That is urgent only while others wait for them. */
const CHECK_MS = { contended: 10_000, quiet: 3_600_000 };

/** Temporal fails a task that has 2,000 signals under way. */
const SIGNALS_AT_ONCE = 100;

/** The key, its state, and the tickets whose workflows have yet to be told of their verdicts. */
export type SemaphoreArgs = [key: string, state?: SemaphoreState, untold?: string[]];

async function abandonedAmong(claims: QueuedClaim[]): Promise<string[]> {
  const request = claims.map(({ ticket, workflow }) => ({ ticket, workflow }));
  const invocation: Invocation = { v: 1, op: findAbandoned.name, request };
  const options = { startToCloseTimeout: CHECK_MS.contended, retry: { maximumAttempts: 1 } };
  // What cannot be found out now is left to the next check.
  return scheduleLocalActivity<string[]>(invocation.op, [invocation], options).catch(() => []);
}

async function keepClaims(...[key, state, carried = []]: SemaphoreArgs): Promise<void> {
  const semaphore = new Semaphore(SLACK, state);
  const untold = new Set(carried);
  let [turns, signals, checks] = [0, 0, 0];
  // A check that was due when the last history ended must not be put off.
  let checkedAt = state === undefined ? Date.now() : Date.now() - CHECK_MS.contended;

  const decided = (): QueuedClaim[] => semaphore.state.claims.filter(({ verdict }) => verdict !== undefined);

  /** A workflow that cannot be told has closed. One that no longer wants the permit answers with a release. */
  function tellUntold(): void {
    for (const { ticket, workflow, verdict } of untold.size === 0 ? [] : decided()) {
      if (signals >= SIGNALS_AT_ONCE || isDueToContinue(turns)) return;
      if (!untold.delete(ticket)) continue;
      signals++;
      // An update's handler is outside the workflow's own scope, and a cancelled signal would read as a closed workflow.
      const send = (): Promise<boolean> =>
        signalled(workflow.workflowId, internalWire.message, [{ type: "verdict", key, ticket, verdict }]);
      void CancellationScope.nonCancellable(send).then((isOpen) => {
        signals--;
        post(isOpen ? [] : [{ release: ticket }]);
      });
    }
  }

  function post(entries: SemaphoreEntry[]): (Verdict | null)[] {
    turns++;
    const result = semaphore.post(entries, Date.now());
    if (result.decided.length > 0) checks = 0;
    // Those that have just asked learn of their verdicts from the result.
    const asking = new Set(entries.map((entry) => "claim" in entry && entry.claim.ticket));
    for (const { ticket } of result.decided) if (!asking.has(ticket)) untold.add(ticket);
    for (const entry of entries) if ("release" in entry) untold.delete(entry.release);
    tellUntold();
    return result.verdicts;
  }

  async function checkHolders(): Promise<void> {
    checkedAt = Date.now();
    const abandoned = decided().length === 0 ? [] : await abandonedAmong(decided());
    // A paused worker may deliver a claim after its release. Reminders find that, and are rare, to spare a holder's history.
    if (semaphore.isFull() && ++checks > 1 && Number.isInteger(Math.log2(checks)))
      for (const { ticket } of decided()) untold.add(ticket);
    post(abandoned.map((release) => ({ release })));
  }

  setHandler(defineQuery<QueuedClaim[]>(semaphoreWire.claims), () => semaphore.state.claims, INTERNAL);
  setHandler(defineUpdate<(Verdict | null)[], [SemaphoreEntry[]]>(semaphoreWire.post), post, INTERNAL);
  tellUntold();

  const isNew = (): boolean => turns === 0 && workflowInfo().continuedFromExecutionRunId === undefined;
  const isOver = (): boolean => !isNew() && (semaphore.isIdle(Date.now()) || isDueToContinue(turns));
  const checkAt = (): number => checkedAt + (semaphore.isFull() ? CHECK_MS.contended : CHECK_MS.quiet);
  const nextAt = (): number => Math.min(checkAt(), semaphore.wakeAt(Date.now()) ?? Number.POSITIVE_INFINITY);

  while (!isOver()) {
    const at = nextAt();
    if (await condition(() => isOver() || nextAt() < at, Math.max(1, Math.ceil(at - Date.now())))) continue;
    if (Date.now() >= checkAt()) await checkHolders();
    else post([]);
  }
  await condition(() => signals === 0 && allHandlersFinished());
  if (!semaphore.isIdle(Date.now())) await continueOnCurrentVersion(key, semaphore.state, [...untold]);
}

/**
 * Holds the claims on one key. The first claim starts it, and it ends when it has nothing to remember. It ignores a
 * cancellation, which would make it forget its holders.
 */
export const semaphoreWorkflow = (...args: SemaphoreArgs): Promise<void> =>
  CancellationScope.nonCancellable(() => keepClaims(...args));
