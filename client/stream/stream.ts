// A stream is built by polling, so that a run pays nothing for being streamable. A `Follower` for each workflow turns
// its step records into events, finds its children in history, and reads agents' text from storage. Every event carries
// the followers' position as a cursor, from which any client can resume.
import { setTimeout as sleep } from "node:timers/promises";
import { RunError } from "../../contracts/errors.js";
import type { RunEvent } from "../../contracts/events.js";
import { checkKeys } from "../check-arguments.js";
import { closedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, isOpen } from "../describe-run.js";
import { withResult } from "../status.js";
import { readCursor, type StreamPosition, writeCursor } from "./cursor.js";
import { Follower } from "./follower.js";
import { StreamSource } from "./source.js";

export interface StreamOptions {
  /** The `cursor` of the last event that you have. Default: the run's start. */
  cursor?: string;
  /** Ends the stream, which then throws the signal's reason. The run goes on. */
  signal?: AbortSignal;
}

const PAUSE_MS = { shortest: 100, quiet: 1_000, longest: 5_000 };
const MAX_OUTAGE_MS = 60_000;

const isOutage = (error: unknown): boolean =>
  RunError.is(error) && (error.code === "server_unreachable" || error.code === "storage_unreachable");

/** Yields a run's events. It leaves out those of each child that `skips` selects, and of that child's descendants. */
export async function* stream<Output>(
  outer: ClientContext,
  runId: string,
  options: StreamOptions = {},
  skips: (childId: string) => boolean = () => false,
): AsyncGenerator<RunEvent<Output>> {
  checkKeys("the stream's options", options, ["cursor", "signal"]);
  const signal = AbortSignal.any([outer.closed, ...(options.signal ? [options.signal] : [])]);
  const context = { ...outer, closed: signal };
  const call = async <T>(work: () => Promise<T>): Promise<T> => {
    signal.throwIfAborted();
    return context.call(work).finally(() => signal.throwIfAborted());
  };
  const run = await call(() => describeRun(context, runId));
  const position = readCursor(run, options.cursor);
  if (position === null) return;

  const closed = yield* follow<Output>(context, call, run, position, skips);
  const envelope = await call(async () => withResult<Output>(context, await closedEnvelope(context, closed)));
  yield { type: "run_ended", envelope, cursor: writeCursor(run, null) };
}

/** Polls, more slowly while nothing happens, until the run has closed and all its events have been yielded. */
async function* follow<Output>(
  context: ClientContext,
  call: ClientContext["call"],
  first: DescribedRun,
  position: StreamPosition,
  skips: (childId: string) => boolean,
): AsyncGenerator<RunEvent<Output>, DescribedRun> {
  const source = new StreamSource(context);
  const follower = new Follower(source, first, position, skips);
  let outageSince: number | undefined;
  let stuck = false;
  for (let run = first, pause = PAUSE_MS.shortest; ; pause = Math.min(pause * 1.25, PAUSE_MS.quiet)) {
    source.askedMs = 0;
    try {
      if (stuck) run = await call(async () => (await source.describe(first)) ?? describeRun(context, run.workflowId));
      source.runClosed = !isOpen(run);
      const events = follower.poll();
      let next = await call(() => events.next());
      for (; !next.done; next = await call(() => events.next())) {
        pause = PAUSE_MS.shortest;
        yield { ...next.value, cursor: writeCursor(first, position) } as RunEvent<Output>;
      }
      if (next.value === "done") return await call(async () => (await source.describe(first)) ?? run);
      stuck = next.value === "blocked";
      outageSince = undefined;
    } catch (error) {
      // A run outlives a restart of the server, and so does its stream.
      outageSince ??= Date.now();
      if (!isOutage(error) || Date.now() - outageSince > MAX_OUTAGE_MS) throw error;
    }
    // A query takes the worker's time from the run, so a run that is slow to answer is asked less often.
    const wait = stuck ? pause : Math.min(Math.max(pause, 2 * source.askedMs), PAUSE_MS.longest);
    await call(() => sleep(wait, undefined, { signal: context.closed }));
  }
}
