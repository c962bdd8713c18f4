import { workflowInfo } from "@temporalio/workflow";
import { Cancelled } from "../../../contracts/errors.js";
import type { Json } from "../../../contracts/json.js";
import { limits } from "../../../contracts/limits.js";
import { loadValue } from "../../../contracts/operations.js";
import { CancellationToken } from "../../cancellation.js";
import { withFixedClock } from "../../fixed-clock.js";
import type { Host } from "../../host.js";
import { taskMs } from "./limited-call.js";
import { awaited, fromRecorded, type Outcome, outcomeOf, type RecordedOutcome } from "./outcome.js";
import { type Call, Slice } from "./slice.js";
import { RECOVERY, realTime, threadLoad } from "./thread.js";

/** No call starts once this share of a workflow task's timeout has gone. The call itself may take half. */
const SHARE_OF_TASK = 0.3;
/** What a record costs. Quick calls in a row get one each, so their workflow soon hands on to one that needs none. */
const RECORD_MS = 5;
const PAUSE_MS = { afterFailure: 1_000, longest: 30_000 };

type QueuedCall = Call & { settle(outcome: Outcome): void };

/** What one local activity puts in history: the outcomes of the first calls of the queue, and the pause that follows. */
interface SliceRecord {
  outcomes: RecordedOutcome[];
  /** How long those of the calls took that a replay makes again. */
  repeatedMs?: number;
  pauseMs?: number;
}

/**
 * Makes calls of the user's functions a {@link Slice} at a time, and records their outcomes, as other SDKs do for a side
 * effect. A replay takes the outcomes from history, and does not make the calls.
 *
 * All else in the workflow has come to rest before a slice and after it, so commands keep their order whether or not the
 * slice is run. If a replay reaches the end of history before a slice's record, it records no outcome, and tries again.
 */
export class Recorder {
  /** How long a replay spends on the records, and on the calls that have no recorded outcome. */
  repeatedMs = 0;
  private queue: QueuedCall[] = [];
  private draining = false;
  private task = { historyLength: 0, startedAt: 0 };
  /** How many slices in a row have had no time for a call. */
  private deferrals = 0;
  /** It stays set after a retried task, since the call that failed that task may be put off to a later one. */
  private watchesHeap = false;
  private readonly nonCancellable = new CancellationToken();

  constructor(
    private readonly host: Host,
    private readonly inRetriedTask: () => boolean,
  ) {}

  add<T>(call: Omit<Call, "clock">): Promise<T> {
    // The call is made later, and perhaps again on replay, so it takes its time and its random numbers from here.
    const clock = { now: this.host.now(), seed: String(this.host.random()) };
    return new Promise((resolve, reject) => {
      const settle = (outcome: Outcome): void =>
        "error" in outcome ? reject(outcome.error) : resolve(outcome.result as T);
      this.queue.push({ ...call, clock, settle });
      if (!this.draining) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    const { host } = this;
    this.draining = true;
    for (await host.settled(); this.dropCancelled() > 0; await host.settled()) {
      this.watchesHeap ||= this.inRetriedTask();
      const slice = workflowInfo().unsafe.isReplaying
        ? undefined
        : new Slice([...this.queue], () => this.isLate(), this.watchesHeap);
      await host.settled();
      const record = await this.record(slice === undefined ? { outcomes: [] } : this.end(slice));
      const { outcomes, repeatedMs = 0, pauseMs } = record;
      this.repeatedMs += repeatedMs + RECORD_MS;
      await this.deliver(this.queue.splice(0, outcomes.length), outcomes);
      if (pauseMs !== undefined) await host.sleep(pauseMs, "yield", this.nonCancellable);
    }
    this.draining = false;
  }

  /** Ends the queued calls whose steps have been cancelled, and returns how many others there are. */
  private dropCancelled(): number {
    for (const { ctx, settle } of this.queue) if (ctx.cancellation.cancelled) settle({ error: new Cancelled() });
    this.queue = this.queue.filter(({ ctx }) => !ctx.cancellation.cancelled);
    return this.queue.length;
  }

  private isLate(): boolean {
    const { historyLength } = workflowInfo();
    const now = realTime();
    if (historyLength !== this.task.historyLength) this.task = { historyLength, startedAt: now };
    return Math.max(now - this.task.startedAt, threadLoad(now)) > taskMs() * SHARE_OF_TASK;
  }

  /** A pause ends the workflow task, and lets the tasks that have been waiting for the thread be done. */
  private end(slice: Slice): SliceRecord {
    const outcomes = slice.end();
    this.deferrals = outcomes.length === 0 ? this.deferrals + 1 : 0;
    const made = this.queue.slice(0, outcomes.length).map((call) => call.made);
    const repeatedMs = made.reduce((sum, call) => sum + (call?.recorded === null ? call.ms : 0), 0);
    if (!this.isLate()) return { outcomes, repeatedMs };
    // The last digits of the real time spread out the workflows that wait.
    const restMs = (threadLoad() / RECOVERY) * 2 ** this.deferrals * (0.5 + (realTime() % 1) / 2);
    return { outcomes, repeatedMs, pauseMs: Math.min(Math.ceil(restMs) + 1, PAUSE_MS.longest) };
  }

  /** Loading a value that has no stored part returns it as it is, and a worker of any release has that operation. */
  private async record(record: SliceRecord): Promise<SliceRecord> {
    const reply = await this.host.call(loadValue, record as unknown as Json, {
      type: "perdure.selectors",
      path: this.queue[0]?.ctx.path ?? "",
      cancellation: this.nonCancellable,
      bytes: limits.inlineLocalBytes,
      dispatch: "local",
    });
    return "result" in reply
      ? (reply.result as unknown as SliceRecord)
      : { outcomes: [], pauseMs: PAUSE_MS.afterFailure };
  }

  private async deliver(calls: QueuedCall[], recorded: RecordedOutcome[]): Promise<void> {
    const outcomes = calls.map(({ ctx, call, clock, made }, index) => {
      const record = recorded[index];
      return made?.outcome ?? (record ? fromRecorded(record, ctx) : outcomeOf(() => withFixedClock(clock, call)));
    });
    for (const [index, outcome] of outcomes.entries()) {
      void awaited(outcome).then((ended) => outcomes.splice(index, 1, ended));
    }
    await this.host.settled();
    for (const [index, { settle }] of calls.entries()) settle(outcomes[index] as Outcome);
  }
}
