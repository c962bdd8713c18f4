import { setTimeout as sleep } from "node:timers/promises";
import type { Envelope } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { isOpenStatus } from "../contracts/run-status.js";
import type { Connected } from "./connect.js";
import { StatusPoller } from "./status-poller.js";

const MIN_PAUSE_MS = 200;
const MAX_PAUSE_MS = 2000;

/** Yields a run's envelope a few times a second, changed or not, and its final one as soon as it ends. Returns early on `signal`. */
export async function* watchRun(
  { client, context }: Connected,
  runId: string,
  signal: AbortSignal,
): AsyncGenerator<Envelope> {
  const poller = new StatusPoller(context, runId);
  const stop = new AbortController();
  const either = AbortSignal.any([signal, stop.signal]);
  const final = client.result(runId, { signal: either });
  final.catch(() => {});
  try {
    let pause = MIN_PAUSE_MS;
    for (;;) {
      const poll = async (): Promise<Envelope | undefined> => {
        await sleep(pause, undefined, { signal: either });
        const began = Date.now();
        const envelope = await poller.read().catch(duringOutage);
        // A query takes the worker's time from the run, so a run that is slow to answer is asked less often.
        pause = Math.min(Math.max(MIN_PAUSE_MS, 3 * (Date.now() - began)), MAX_PAUSE_MS);
        return envelope;
      };
      const envelope = await Promise.race([final, poll()]);
      if (envelope === undefined) continue;
      yield envelope;
      if (!isOpenStatus(envelope.status)) return;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    stop.abort();
  }
}

/** Ignores an outage of the server. The call to `result` throws if the outage lasts too long. */
function duringOutage(error: unknown): undefined {
  if (RunError.is(error) && error.code === "server_unreachable") return undefined;
  throw error;
}
