import { patched, workflowInfo } from "@temporalio/workflow";
import type { RunContext } from "../../context.js";
import { seededRandom } from "../../fixed-clock.js";
import type { Computed, Host } from "../../host.js";
import { callLimitMs, outcomeWithinHeap, tooSlow } from "./limited-call.js";
import { BYTES_PER_MS, isAsync, type Outcome, outcomeOf, toRecorded } from "./outcome.js";
import { Recorder } from "./recorder.js";
import type { Call } from "./slice.js";
import { addLoad, realTime, threadLoad, unfinished } from "./thread.js";

/** The real time that a workflow may spend on calls that its replay has to make again. */
const ALLOWANCE_MS = 500;
/** The workflow is full when its replay would spend this long on calls, and on loading the values that they read. */
const FULL_MS = 1_000;
/** The allowance on a thread whose load has passed `loadMs`, where other workflows' tasks are waiting. */
const WHEN_BUSY = { loadMs: 3_000, allowanceMs: 100 };
/** A first workflow task has this many events beside its signals, if no attempt at it has failed. */
const FIRST_TASK_EVENTS = 3;

/**
 * Runs the user's selectors, bodies and schemas in one Temporal workflow, so that their time never wedges it.
 *
 * Most are quick, and are simply called. Once they have used the workflow's allowance of real time, a patch marker notes
 * at which call that happened. From there on the {@link Recorder} makes the calls, a few at a time, and puts their results
 * in history. Some are still made again on replay: a body's, whose result holds closures, and one whose result is quicker
 * to compute than to read. Those fill the workflow, which then hands its work on to a new one, as it does when its history
 * is full. So a replay computes for about a second, however much the run has done.
 *
 * A timeout on every call would cost more than most calls do. So a call that never returns is first stopped by Temporal,
 * which fails the workflow task. The next attempt does put a timeout on each call, finds the one at fault, and leaves it
 * to the recorder, which records its failure.
 */
export class Computer {
  private recorder?: Recorder;
  /** Replaces `Math.random`, whose numbers a recorded call may have drawn, and its replay not. */
  private seeded?: () => number;
  private calls = 0;
  private spentMs = 0;
  private readonly loads = { ms: 0, longestMs: 0 };
  private switchDue: boolean;
  /** The async calls that are under way, and when the first of them started. */
  private readonly async = { count: 0, startedAt: 0 };
  /**
   * If the workflow came to this worker in mid-life, as it does after a task has failed, this is the length of its
   * history at the first task that it runs here.
   */
  private retriedTask?: false | number;
  private readonly began: { isReplaying: boolean; historyLength: number };
  private readonly name: string;

  constructor(private readonly host: Host & { signals: number }) {
    const { runId, historyLength, unsafe } = workflowInfo();
    this.name = runId;
    this.began = { isReplaying: unsafe.isReplaying, historyLength };
    this.switchDue = [...unfinished].some((name) => name.startsWith(runId));
  }

  /** Only what history holds may count, so the time before the marker is taken to be the whole allowance. */
  fullness(): number {
    return this.recorder === undefined ? 0 : (ALLOWANCE_MS + this.recorder.repeatedMs + this.loads.ms) / FULL_MS;
  }

  random(): number {
    return this.seeded === undefined ? Math.random() : this.seeded();
  }

  /** Counts a value that a replay would load again. The largest is free, since a new workflow would need it too. */
  countLoad(bytes: number): void {
    const { loads } = this;
    const ms = bytes / BYTES_PER_MS;
    loads.ms += Math.min(ms, loads.longestMs);
    loads.longestMs = Math.max(ms, loads.longestMs);
  }

  compute<T>(ctx: RunContext, field: string, call: () => Computed<T>): Computed<T> {
    if (this.recorder !== undefined) return this.record({ ctx, field, call });
    this.calls++;
    const { unsafe } = workflowInfo();
    if ((unsafe.isReplaying || this.switchDue) && this.startRecording()) return this.record({ ctx, field, call });

    const startedAt = realTime();
    const outcome = this.inRetriedTask()
      ? outcomeWithinHeap(Math.min(ALLOWANCE_MS, callLimitMs()), call)
      : outcomeOf(call);
    const ms = this.spend(startedAt);
    if (outcome === undefined || outcome === "memory")
      return this.startRecording() ? this.record({ ctx, field, call }) : call();
    if (isAsync(outcome)) return this.watch(ctx, field, outcome.result as PromiseLike<T>);

    // The call that has used up the allowance may be a long one, so it is the first to be recorded.
    const recorded = this.switchDue && !unsafe.isReplaying ? toRecorded(outcome, ctx, ms) : null;
    if (recorded !== null && this.startRecording())
      return this.record({ ctx, field, call, made: { outcome, recorded, ms } });
    return resultOf(outcome) as T;
  }

  private inRetriedTask(): boolean {
    const { unsafe, historyLength } = workflowInfo();
    if (unsafe.isReplaying) return false;
    const { began, host } = this;
    this.retriedTask ??= (began.isReplaying || began.historyLength > FIRST_TASK_EVENTS + host.signals) && historyLength;
    return this.retriedTask === historyLength;
  }

  private spend(startedAt: number): number {
    const now = realTime();
    addLoad(startedAt, now);
    this.spentMs += now - startedAt;
    const allowanceMs = threadLoad(now) > WHEN_BUSY.loadMs ? WHEN_BUSY.allowanceMs : ALLOWANCE_MS;
    this.switchDue ||= this.spentMs + this.loads.ms > allowanceMs;
    return now - startedAt;
  }

  /** On replay, this returns true only at the call whose marker is in history. */
  private startRecording(): boolean {
    if (!patched(`perdure-record-from-call-${this.calls}`)) return false;
    unfinished.delete(this.name);
    this.recorder = new Recorder(this.host, () => this.inRetriedTask());
    this.seeded = seededRandom(`${this.host.runId}\n${this.host.now()}`);
    return true;
  }

  private record<T>(call: Omit<Call, "clock">): Promise<T> {
    return call.ctx.execution.busyWith((this.recorder as Recorder).add<T>(call));
  }

  /** Counts the time of an async call, and fails the call if it waits for something that does not come. */
  private watch<T>(ctx: RunContext, field: string, promise: PromiseLike<T>): Promise<T> {
    const { async, host, name } = this;
    if (async.count++ === 0) async.startedAt = realTime();
    unfinished.add(name);
    let waiting = true;
    const stopCounting = (): void => {
      if (!waiting) return;
      waiting = false;
      if (--async.count > 0) return;
      unfinished.delete(name);
      this.spend(async.startedAt);
    };

    return new Promise<T>((resolve, reject) => {
      promise.then(resolve, reject);
      promise.then(stopCounting, stopCounting);
      void host.settled().then(() => {
        if (!waiting) return;
        stopCounting();
        if (!patched("perdure-async-limit")) return;
        ctx.cancellation
          .within((timer) =>
            Promise.race([promise, host.sleep(callLimitMs(), `${ctx.path}: ${field}`, timer)]).then(() =>
              tooSlow(field),
            ),
          )
          .then(reject, reject);
      });
    });
  }
}

function resultOf(outcome: Outcome): unknown {
  if ("error" in outcome) throw outcome.error;
  return outcome.result;
}
