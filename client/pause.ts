import { WorkflowNotFoundError } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import { internalWire, wire } from "../contracts/wire.js";
import { askWorker, type QueryResult } from "./ask-worker.js";
import type { ClientContext } from "./context.js";
import { chainOf, type DescribedRun, describeRoot, isOpen } from "./describe-run.js";

export interface PauseReceipt {
  /**
   * `taken`: the run is now as it was asked to be. `unchanged`: it was so already. `ended`: it has ended, or is being
   * cancelled. `queued`: no worker answers, so Temporal keeps the request for when one does.
   */
  outcome: "taken" | "unchanged" | "ended" | "queued";
}

/** Asks whether the run is paused. The value is `undefined` if its bundle lacks the query, and so would ignore the signal. */
async function askPaused(context: ClientContext, run: DescribedRun): Promise<QueryResult<boolean | undefined>> {
  const reply = await askWorker<boolean>(context, run, { name: internalWire.paused }).catch((error) =>
    RunError.is(error) && error.code === "unknown_run" ? undefined : Promise.reject(error),
  );
  if (reply !== undefined && reply.unanswered !== "task_failing") return reply;
  // With encryption, an unknown query reads as any other failure. So this asks one that every bundle has.
  const other = await askWorker(context, run, { name: internalWire.gate, args: [null] });
  return other.unanswered === undefined ? { value: undefined } : other;
}

export async function setPaused(context: ClientContext, runId: string, paused: boolean): Promise<PauseReceipt> {
  const run = await describeRoot(context, runId, paused ? "paused" : "unpaused");
  if (!isOpen(run) || run.raw.workflowExtendedInfo?.cancelRequested) return { outcome: "ended" };
  const reply = await askPaused(context, run);
  if (reply.unanswered === undefined) {
    if (paused === (reply.value ?? false)) return { outcome: "unchanged" };
    if (reply.value === undefined) {
      throw new RunError(
        "pause_unsupported",
        `${JSON.stringify(runId)} stays on a bundle from before Perdure could pause a run. ` +
          "To stop it and go on later, cancel it and retry it.",
      );
    }
  }
  try {
    await chainOf(context, run).signal(paused ? wire.pause : wire.unpause);
    return { outcome: reply.unanswered === undefined ? "taken" : "queued" };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return { outcome: "ended" };
    throw error;
  }
}
