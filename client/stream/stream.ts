// A stream is built by polling, so that a run pays nothing for being streamable. A `Poller` for each workflow turns
// its step records into events, finds its children in history, and reads agents' text from storage. Every event carries
// the pollers' position as a cursor, from which any client can resume.
import { setTimeout as sleep } from "node:timers/promises";
import { RunError } from "../../contracts/errors.js";
import type { RunEvent, RunEventData } from "../../contracts/events.js";
import { anything, checkOptions, listOf, oneOf, type Rules } from "../../contracts/rules.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { closedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, firstHistoryOf, isOpen, rootOf } from "../describe-run.js";
import { historiesOf } from "../histories.js";
import { withResult } from "../status.js";
import { inNextHistory, ofAnotherRun, readCursor, type StreamPosition, writeCursor } from "./cursor.js";
import { Poller } from "./poller.js";
import { StreamSource } from "./source.js";

export interface StreamOptions {
  /** The `cursor` of the last event that you have. */
  cursor?: string;
  /** Where to start if there is no `cursor`. `"now"` is the moment of the call. Default: `"start"`. */
  from?: "start" | "now";
  /** `"tools"` adds `tool_call` and `tool_result` events, and `"reasoning"` adds `reasoning` events. */
  include?: readonly ("tools" | "reasoning")[];
  /** Ends the stream, which then throws the signal's reason. The run goes on. */
  signal?: AbortSignal;
}

const optionRules: Rules = {
  cursor: anything,
  signal: anything,
  from: oneOf("start", "now"),
  include: listOf(oneOf("tools", "reasoning")),
};

const PAUSE_MS = { shortest: 100, quiet: 1_000, longest: 5_000 };

/** Someone waits for a new stream's first words, so until it is older, it pauses only for a share of its age. */
const EARLY = { poll: 1 / 2, text: 1 / 8, leastMs: 4 };
const MAX_OUTAGE_MS = 60_000;

const isOutage = (error: unknown): boolean =>
  RunError.is(error) && (error.code === "server_unreachable" || error.code === "storage_unreachable");

/** Yields a run's events. It leaves out those of each child that `skips` selects, and of that child's descendants. */
export function stream<Output>(
  context: ClientContext,
  runId: string,
  options: StreamOptions = {},
  skips: (childId: string) => boolean = () => false,
): AsyncGenerator<RunEvent<Output>> {
  // A generator's body does not run until its first event is asked for.
  return streamSince(Date.now(), context, runId, options, skips);
}

async function* streamSince<Output>(
  calledAt: number,
  outer: ClientContext,
  runId: string,
  options: StreamOptions,
  skips: (childId: string) => boolean,
): AsyncGenerator<RunEvent<Output>> {
  checkOptions("the stream's options", options, optionRules);
  const signal = AbortSignal.any([outer.closed, ...(options.signal ? [options.signal] : [])]);
  const context = { ...outer, closed: signal };
  const call = async <T>(work: () => Promise<T>): Promise<T> => {
    signal.throwIfAborted();
    return context.call(work).finally(() => signal.throwIfAborted());
  };
  const run = await call(() => describeRun(context, runId));
  const cursor = readCursor(run, options.cursor);
  if (cursor.position === null) return;

  const { from, include = [] } = options;
  const wanted = { tools: include.includes("tools"), reasoning: include.includes("reasoning"), skips };
  const source = new StreamSource(context, { ...wanted, rootId: rootOf(run) ?? runId });
  let skipUntil = from === "now" && options.cursor === undefined ? calledAt : undefined;
  let { position } = cursor;
  let histories = await call(() => historiesFrom(context, run, skipUntil === undefined ? cursor.history : run.runId));
  // If the cursor's own history has expired, the stream goes on with the oldest that is left, and says what it omits.
  if (cursor.history !== undefined && histories[0]?.runId !== cursor.history) position = inNextHistory(position);
  for (; ; position = inNextHistory(position)) {
    const history = histories.shift() as WorkflowRef;
    const isPast = (run.closeTime?.getTime() ?? Number.POSITIVE_INFINITY) < (skipUntil ?? 0);
    const closed = isPast ? run : yield* follow<Output>(source, call, run, history, position, skipUntil);
    skipUntil = undefined;
    if (histories.length > 0) continue;
    if (closed !== undefined && closed.status.name !== "CONTINUED_AS_NEW") {
      const envelope = await call(async () => withResult<Output>(context, await closedEnvelope(context, closed)));
      yield { type: "run_ended", envelope, cursor: writeCursor(run, { history: history.runId, position: null }) };
      return;
    }
    histories = await call(() => historiesAfter(context, run, history));
  }
}

/** The histories that a stream must follow if it starts in `history`, or at the start. */
async function historiesFrom(context: ClientContext, run: DescribedRun, history?: string): Promise<WorkflowRef[]> {
  const { retained, expired } = await historiesOf(context, run, history);
  if (history !== undefined && retained[0]?.runId !== history && !expired) throw ofAnotherRun(run);
  return retained;
}

async function historiesAfter(
  context: ClientContext,
  run: DescribedRun,
  { runId }: WorkflowRef,
): Promise<WorkflowRef[]> {
  const latest = await describeRun(context, run.workflowId);
  if (firstHistoryOf(latest) !== firstHistoryOf(run)) throw ofAnotherRun(run);
  return (await historiesFrom(context, latest, runId)).filter((history) => history.runId !== runId);
}

/** Polls, more slowly while nothing happens, until one history has closed and all its events have been yielded. */
async function* follow<Output>(
  source: StreamSource,
  call: ClientContext["call"],
  first: DescribedRun,
  history: WorkflowRef,
  position: StreamPosition,
  skipUntil: number | undefined,
): AsyncGenerator<RunEvent<Output>, DescribedRun | undefined> {
  const { context } = source;
  const poller = new Poller(source, history, position);
  const began = Date.now();
  const early = (share: number): number => Math.max(EARLY.leastMs, (Date.now() - began) * share);
  const wait = (ms: number): Promise<void> => call(() => sleep(ms, undefined, { signal: context.closed }));
  let pause = PAUSE_MS.shortest;

  async function* withCursors<T>(events: AsyncGenerator<RunEventData, T>): AsyncGenerator<RunEvent<Output>, T> {
    let next = await call(() => events.next());
    for (; !next.done; next = await call(() => events.next())) {
      pause = PAUSE_MS.shortest;
      yield { ...next.value, cursor: writeCursor(first, { history: history.runId, position }) } as RunEvent<Output>;
    }
    return next.value;
  }

  // The first call may be under way before the first poll has shown its step.
  const watching = isOpen(first) ? poller.watch() : undefined;
  let outageSince: number | undefined;
  let stuck = false;
  for (let run = first; ; pause = Math.min(pause * 1.25, PAUSE_MS.quiet)) {
    source.askedMs = 0;
    try {
      if (stuck) run = await call(() => describeRun(context, run.workflowId));
      source.runClosed ||= !isOpen(run) || firstHistoryOf(run) !== firstHistoryOf(first);
      const state = yield* withCursors(poller.poll(skipUntil));
      await watching;
      if (state === "done") return await call(() => source.describe(history));
      stuck = state === "blocked";
      outageSince = undefined;
      if (!stuck && skipUntil !== undefined) {
        skipUntil = undefined;
        continue;
      }
      // A query takes the worker's time from the run, so a run that is slow to answer is asked less often.
      const least = Math.min(pause, early(EARLY.poll));
      const due = Date.now() + (stuck ? pause : Math.min(Math.max(least, 2 * source.askedMs), PAUSE_MS.longest));
      while (early(EARLY.text) < Math.min(due - Date.now(), PAUSE_MS.shortest)) {
        await wait(early(EARLY.text));
        yield* withCursors(poller.pollText());
      }
      await wait(Math.max(due - Date.now(), 0));
    } catch (error) {
      // A run outlives a restart of the server, and so does its stream.
      outageSince ??= Date.now();
      if (!isOutage(error) || Date.now() - outageSince > MAX_OUTAGE_MS) throw error;
      await wait(pause);
    }
  }
}
