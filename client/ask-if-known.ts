import { RunError } from "../contracts/errors.js";
import { internalWire } from "../contracts/wire.js";
import { askWorker, type QueryResult } from "./ask-worker.js";
import type { ClientContext } from "./context.js";
import type { DescribedRun } from "./describe-run.js";

/** Sends a query that older bundles lack. The value is `undefined` if the run is on one of those. */
export async function askIfKnown<T>(
  context: ClientContext,
  run: DescribedRun,
  name: string,
): Promise<QueryResult<T | undefined>> {
  const reply = await askWorker<T>(context, run, { name }).catch((error) =>
    RunError.is(error) && error.code === "unknown_run" ? undefined : Promise.reject(error),
  );
  if (reply !== undefined && reply.unanswered !== "task_failing") return reply;
  // With encryption, an unknown query reads as any other failure. So this asks one that every bundle has.
  const other = await askWorker(context, run, { name: internalWire.gate, args: [null] });
  if (other.unanswered !== undefined) return other;
  // The failure may also have passed since.
  const again = await askWorker<T>(context, run, { name }).catch(() => undefined);
  return again !== undefined && again.unanswered === undefined ? again : { value: undefined };
}
