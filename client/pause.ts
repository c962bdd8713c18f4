import { WorkflowNotFoundError } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import { internalWire, wire } from "../contracts/wire.js";
import { askIfKnown } from "./ask-if-known.js";
import type { ClientContext } from "./context.js";
import { chainOf, describeRoot, isOpen } from "./describe-run.js";

export interface PauseReceipt {
  /**
   * `taken`: the run is now as it was asked to be. `unchanged`: it was so already. `ended`: it has ended, or is being
   * cancelled. `queued`: no worker answers, so Temporal keeps the request for when one does.
   */
  outcome: "taken" | "unchanged" | "ended" | "queued";
}

export async function setPaused(context: ClientContext, runId: string, paused: boolean): Promise<PauseReceipt> {
  const run = await describeRoot(context, runId, paused ? "paused" : "unpaused");
  if (!isOpen(run) || run.raw.workflowExtendedInfo?.cancelRequested) return { outcome: "ended" };
  const reply = await askIfKnown<boolean>(context, run, internalWire.paused);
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
