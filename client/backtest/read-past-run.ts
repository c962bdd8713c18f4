import { endedAs, type PastRun } from "../../contracts/backtest.js";
import { checkpointIn } from "../../contracts/checkpoint.js";
import type { Envelope } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import { NOTES_FOR_FOLLOWERS, type NotedStop } from "../../contracts/follow.js";
import { SEEDED_SELECTORS } from "../../contracts/journal.js";
import { isRecord } from "../../contracts/json.js";
import { normalizeEnvelope } from "../../contracts/normalize-envelope.js";
import type { RunOptions } from "../../contracts/run-options.js";
import { internalWire, wire } from "../../contracts/wire.js";
import {
  decodePayloads,
  type HistoryEvent,
  patchIn,
  retrievePayloads,
  type WorkflowRef,
} from "../../internals/temporal-history.js";
import { resolveValue } from "../../storage/values.js";
import { ChildFinder } from "../child-finder.js";
import { isEnvelope } from "../closed-envelope.js";
import { CONTINUE_AS_NEW_INITIATOR_WORKFLOW } from "../histories.js";
import { HistoryOperations } from "../history-operations.js";
import type { HistorySource } from "./history-source.js";
import { PastSteps } from "./past-steps.js";

const HISTORIES_AT_ONCE = 8;

/** A history that was read from a file has plain numbers where the server's has `Long`s. */
const timeOf = ({ eventTime }: HistoryEvent = {}): number =>
  Number(eventTime?.seconds ?? 0) * 1_000 + Math.floor((eventTime?.nanos ?? 0) / 1e6);

const startOf = ([first]: HistoryEvent[]): NonNullable<HistoryEvent["workflowExecutionStartedEventAttributes"]> =>
  first?.workflowExecutionStartedEventAttributes ?? {};

/** A workflow's time is that of its task. It writes a marker in the task before it, and sees any other event in the next. */
function workflowTimes(events: HistoryEvent[]): number[] {
  const tasks = events.filter((event) => event.workflowTaskStartedEventAttributes);
  let started = 0;
  return events.map((event) => {
    if (event === tasks[started]) started++;
    return timeOf(tasks[event.markerRecordedEventAttributes ? started - 1 : started] ?? event);
  });
}

/** Returns the run id of the history from which this one has continued as new. */
function earlierOf(events: HistoryEvent[]): string | undefined {
  const { initiator, continuedExecutionRunId } = startOf(events);
  return (initiator === CONTINUE_AS_NEW_INITIATOR_WORKFLOW && continuedExecutionRunId) || undefined;
}

function childrenOf(events: HistoryEvent[]): WorkflowRef[] {
  const finder = new ChildFinder();
  return events.flatMap((event) => finder.take(event) ?? []);
}

const isStopped = (last?: HistoryEvent): boolean =>
  Boolean(last?.workflowExecutionTerminatedEventAttributes ?? last?.workflowExecutionTimedOutEventAttributes);

const isClosed = (last?: HistoryEvent): boolean =>
  isStopped(last) ||
  Boolean(last?.workflowExecutionCompletedEventAttributes ?? last?.workflowExecutionFailedEventAttributes) ||
  Boolean(last?.workflowExecutionCanceledEventAttributes);

/** Reads the histories of one run, a few at a time, and keeps only what a backtest needs of them. */
class PastRunReader {
  private readonly steps = new PastSteps();
  private readonly failedAt = new Set<string>();
  private readonly cutAt = new Map<string, number>();
  private readonly unrecorded: string[] = [];
  private seeded = false;

  constructor(
    private readonly source: HistorySource,
    private readonly runId: string,
  ) {}

  async read(): Promise<PastRun> {
    const { source, runId: id, steps } = this;
    const last = await this.lastHistory();
    const earlier: string[] = [];
    let first = last;
    for (let runId = earlierOf(last); runId !== undefined; runId = earlierOf(first)) {
      earlier.unshift(runId);
      first = await this.history({ workflowId: id, runId });
    }
    const started = startOf(first);
    const args = await decodePayloads(source.temporal, started.input);
    const { retryOf } = (isRecord(args[1]) ? args[1] : {}) as RunOptions;
    if (retryOf?.checkpoint) await this.inherit(retryOf.runId);

    const stopped = isStopped(last.at(-1));
    let followed: string | undefined;
    let envelope: Envelope | undefined;
    for (const runId of [...earlier, undefined]) {
      const events = runId === undefined ? last : await this.history({ workflowId: id, runId });
      const follows = await this.journalFollowedBy(events);
      if (follows !== followed) steps.inheritAll();
      followed = follows;
      envelope = await this.take(id, events);
      await this.takeChildren(childrenOf(events), stopped || runId !== undefined);
    }
    if (envelope === undefined && !stopped)
      throw new RunError("unknown_run", "it has closed with no envelope, so Perdure did not run it to its end");

    for (const step of steps.steps.values()) {
      if (!step.entry?.stopped) continue;
      const text = (await resolveValue(source.storage, step.entry.output.wire)) as string;
      step.failure = (JSON.parse(text) as NotedStop).failure;
    }
    const scheduled = started.searchAttributes?.indexedFields?.TemporalScheduledStartTime?.data;
    return {
      ...{ id, args, cutAt: [...this.cutAt], seeded: this.seeded, unrecorded: this.unrecorded },
      workflow: started.workflowType?.name ?? "",
      startedAt: new Date(timeOf(first[0])).toISOString(),
      scheduledAt: scheduled
        ? new Date([JSON.parse(Buffer.from(scheduled).toString())].flat()[0]).toISOString()
        : undefined,
      keySeed: started.firstExecutionRunId ?? "",
      launched: Boolean(started.parentWorkflowExecution),
      ended: envelope === undefined ? { status: "interrupted" } : endedAs(envelope),
      steps: [...steps.steps],
      failedAt: [...this.failedAt],
      spend: [...steps.spend],
      threads: [...steps.threads],
      replies: [...steps.reads],
    };
  }

  private async lastHistory(): Promise<HistoryEvent[]> {
    const events = await this.source.read(this.runId);
    if (events === undefined) throw new RunError("unknown_run", "there is no such run, or its history has expired");
    if (startOf(events).memo?.fields?.[internalWire.rootMemo] !== undefined)
      throw new RunError("input_invalid", "it is a child, which is tested only with its root");
    if (!isClosed(events.at(-1))) throw new RunError("run_open", "it is still open");
    await retrievePayloads(this.source.temporal, events);
    return events;
  }

  /** A missing history must never be taken to mean that its steps have not run. */
  private async history({ workflowId, runId }: WorkflowRef): Promise<HistoryEvent[]> {
    const events = await this.source.read(workflowId, runId);
    const whose = workflowId === this.runId ? "from before its last checkpoint" : "of one of its children";
    if (events === undefined) throw new RunError("history_expired", `a history ${whose} has expired, or is missing`);
    await retrievePayloads(this.source.temporal, events);
    return events;
  }

  /** A retry that has started from another run's checkpoint has what came before that in the other's histories. */
  private async inherit(runId: string): Promise<void> {
    const retried = await readPastRun(this.source, runId).catch((error) => {
      throw RunError.is(error)
        ? new RunError(error.code, `the run that it retries cannot be read: ${error.reason}`)
        : error;
    });
    for (const [key, step] of retried.steps) if (step.entry && !step.entry.stopped) this.steps.steps.set(key, step);
    this.steps.inheritAll();
    this.unrecorded.push(
      "its start, which is that of the run that it retries, with that one's `b.run` and random numbers",
    );
  }

  private async journalFollowedBy(events: HistoryEvent[]): Promise<string | undefined> {
    const earlier = earlierOf(events);
    if (earlier === undefined) return undefined;
    const args = await decodePayloads(this.source.temporal, startOf(events).input);
    return (checkpointIn(args, earlier) as { run?: { follows?: { journal: string } } } | undefined)?.run?.follows
      ?.journal;
  }

  /** `mayBeStopped` says that the root's own history may have ended before these did. */
  private async takeChildren(children: WorkflowRef[], mayBeStopped: boolean): Promise<void> {
    while (children.length > 0) {
      const group = children.splice(-HISTORIES_AT_ONCE);
      for (const [index, events] of (await Promise.all(group.map((child) => this.history(child)))).entries()) {
        const { workflowId } = group[index] as WorkflowRef;
        const failedAt = (await this.take(workflowId, events))?.error.data?.step;
        if (failedAt !== undefined) this.failedAt.add(failedAt);
        if (isStopped(events.at(-1)) && !mayBeStopped)
          this.unrecorded.push("how a child that was terminated would have ended");
        children.push(...childrenOf(events));
      }
    }
  }

  /** Takes in one history, and returns the envelope with which it has closed, if any. */
  private async take(workflowId: string, events: HistoryEvent[]): Promise<Envelope | undefined> {
    const { steps } = this;
    const operations = new HistoryOperations(this.source.temporal, steps);
    const times = workflowTimes(events);
    for (const [index, event] of events.entries()) {
      steps.now = times[index] as number;
      await operations.take(event);
    }
    const patches = events.map(patchIn);
    this.seeded ||= patches.includes(SEEDED_SELECTORS);
    const envelope = await this.envelopeOf(events);
    steps.closeHistory(envelope?.steps ?? [], patches.includes(NOTES_FOR_FOLLOWERS));
    const timer = envelope?.error.code === "timeout" ? await this.timeoutTimerOf(events) : undefined;
    const cut = events.findIndex(
      ({ workflowExecutionCancelRequestedEventAttributes: cancel, timerFiredEventAttributes: fired }) =>
        cancel ?? (fired && fired.timerId === timer),
    );
    if (cut !== -1) this.cutAt.set(workflowId, times[cut] as number);
    return envelope;
  }

  /** Returns the id of the timer for a workflow's `timeoutMs`. */
  private async timeoutTimerOf(events: HistoryEvent[]): Promise<string | null | undefined> {
    for (const { timerStartedEventAttributes: timer, userMetadata } of events) {
      if (!timer || !userMetadata?.summary) continue;
      const [summary] = await decodePayloads(this.source.temporal, { payloads: [userMetadata.summary] });
      if (String(summary).endsWith(": timeout")) return timer.timerId;
    }
    return undefined;
  }

  private async envelopeOf(events: HistoryEvent[]): Promise<Envelope | undefined> {
    const last = events.at(-1);
    const memos = last?.workflowExecutionCanceledEventAttributes ? events : [];
    const memo = memos
      .map((event) => event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.[wire.envelopeMemo])
      .findLast(Boolean);
    const [found] = await decodePayloads(
      this.source.temporal,
      last?.workflowExecutionCompletedEventAttributes?.result ??
        last?.workflowExecutionFailedEventAttributes?.failure?.applicationFailureInfo?.details ??
        (memo && { payloads: [memo] }),
    );
    return isEnvelope(found) ? normalizeEnvelope(found) : undefined;
  }
}

/** Reads a closed run. If it cannot be read, the error's reason says why, without naming the run. */
export function readPastRun(source: HistorySource, runId: string): Promise<PastRun> {
  return new PastRunReader(source, runId).read();
}
