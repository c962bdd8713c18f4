// Follows which call the main thread is running, and for how long calls have blocked its event loop.
//
// A call's code runs in an `AsyncLocalStorage`, so its promises, timers and sockets carry it with them. That tells which
// call a stray error came from. A hook also notes, before each callback, whose it is. A timer beats a pulse, and for as
// long as the pulse is late, the loop counts as blocked by the call that is running. That time does not count towards
// the timeouts of other calls, which could not run. The pulse and the running call are in shared memory, where the
// heartbeat thread reads them.
import { AsyncLocalStorage, createHook } from "node:async_hooks";
import type { WatchedCall, WatchOptions } from "../deadline.js";
import { BEATS, IS_RUNNING, type Origin, type Running, uptimeMs } from "./protocol.js";
import { SharedSlots, slotMemory } from "./shared-slots.js";

const PULSE_MS = 100;
const LATE_AFTER_MS = 2 * PULSE_MS;

/**
 * Temporal's core goes on taking tasks while the loop is blocked, and they may time out before they reach it. The
 * backlog estimates how long they have waited. It drains slowly, so that it outlasts the tasks that it stands for.
 */
const BACKLOG = { doubtfulMs: 2_000, mostMs: 5_000, drainsPerMs: 0.25 };

/** A workflow task has 10 s, and its local activities run again if it times out. */
const LONG_BLOCK_MS = 8_000;

export const sharedMemory = { pulse: new SharedArrayBuffer(8), running: slotMemory(1) };
const pulse = new Int32Array(sharedMemory.pulse);
const published = new SharedSlots<Running>(sharedMemory.running);

const calls = new AsyncLocalStorage<Call | undefined>();
const inFlight = new Set<Call>();
let running: Call | undefined;
let shown: Running | undefined;
let unpublish: (() => void) | undefined;
let pulsedAt = 0;
let accountedAt = 0;
let blockedMs = 0;
let backlogMs = 0;
let longBlockAt = Number.NEGATIVE_INFINITY;

/** Accounts for the time since this last ran, and returns the present time. */
function account(): number {
  const now = uptimeMs();
  const lateMs = Math.max(0, now - Math.max(accountedAt, pulsedAt + LATE_AFTER_MS));
  backlogMs = Math.max(0, backlogMs - (now - accountedAt - lateMs) * BACKLOG.drainsPerMs);
  accountedAt = now;
  if (lateMs === 0) return now;
  blockedMs += lateMs;
  if (running !== undefined) running.blockedMs += lateMs;
  // A worker that is merely busy is a little late all the time.
  if (running !== undefined || lateMs > BACKLOG.doubtfulMs) backlogMs = Math.min(backlogMs + lateMs, BACKLOG.mostMs);
  if (now - pulsedAt > LONG_BLOCK_MS) longBlockAt = now;
  return now;
}

/** The calls of a batch take turns thousands of times a second, and most of them can share one entry. */
const isSame = (a: Running, b: Running): boolean =>
  a.name === b.name &&
  a.timeoutMs === b.timeoutMs &&
  a.attempt === b.attempt &&
  a.workflowId === b.workflowId &&
  a.identity === b.identity &&
  Math.abs(a.deadline - b.deadline) < PULSE_MS;

function switchTo(call: Call | undefined): void {
  if (call === running) return;
  account();
  running = call;
  const next = call?.describe();
  if (next !== undefined && !(shown !== undefined && isSame(shown, next))) {
    shown = next;
    unpublish?.();
    unpublish = published.add(next);
  }
  Atomics.store(pulse, IS_RUNNING, next === undefined ? 0 : 1);
}

class Call implements WatchedCall {
  /** How long this call has itself blocked the loop. */
  blockedMs = 0;
  private readonly startedAt = account();
  private readonly blockedBeforeMs = blockedMs;

  constructor(
    readonly options: WatchOptions,
    readonly origin: Origin,
  ) {
    inFlight.add(this);
  }

  private get deadline(): number {
    const blockedByOthersMs = blockedMs - this.blockedBeforeMs - this.blockedMs;
    return this.startedAt + this.options.timeoutMs + blockedByOthersMs;
  }

  describe(): Running {
    const { name, timeoutMs } = this.options;
    const { workflowId, identity, attempt } = this.origin;
    if (inFlight.has(this)) return { name, timeoutMs, deadline: this.deadline, workflowId, identity, attempt };
    // A queue, a pool or a socket that this call has started may now be doing the work of any other.
    let deadline = uptimeMs() + timeoutMs;
    for (const other of inFlight) deadline = Math.max(deadline, other.deadline);
    return { name: `code that ${name} has left running`, timeoutMs, deadline, workflowId, identity };
  }

  end(): void {
    inFlight.delete(this);
  }

  remainingMs(): number {
    const now = account();
    return this.deadline - now;
  }

  run<T>(work: () => T): T {
    const outer = running;
    switchTo(this);
    try {
      return calls.run(this, work);
    } finally {
      switchTo(outer);
    }
  }
}

export const watchCall = (options: WatchOptions, origin: Origin): WatchedCall => new Call(options, origin);

/** Returns the call that started the code that is running now, even if that call has ended. */
export const currentCall = (): Pick<Call, "options" | "origin"> | undefined => calls.getStore();

/** Whether the loop was lately blocked for so long that a task which arrives now may have timed out already. */
export function mayBeStale(isLocal: boolean): boolean {
  const now = account();
  return isLocal ? now - longBlockAt < LONG_BLOCK_MS : backlogMs > BACKLOG.doubtfulMs;
}

const hook = createHook({ before: () => switchTo(calls.getStore()) });
let watchers = 0;
let pulsing: NodeJS.Timeout | undefined;

function beat(): void {
  pulsedAt = account();
  Atomics.add(pulse, BEATS, 1);
}

/** Follows the loop until the returned function is called. The workers of a process share one hook and one pulse. */
export function watchEventLoop(): () => void {
  if (watchers++ === 0) {
    pulsedAt = uptimeMs();
    pulsing = calls.run(undefined, () => setInterval(beat, PULSE_MS).unref());
    hook.enable();
  }
  return () => {
    if (--watchers > 0) return;
    hook.disable();
    clearInterval(pulsing);
    switchTo(undefined);
  };
}
