import { WorkflowNotFoundError } from "@temporalio/client";
import { internalWire } from "../contracts/wire.js";
import { checkArgument, checkKeys } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { chainOf, describeRoot, isOpen } from "./describe-run.js";

export interface CancelOptions {
  /** Kept in the envelope's `cancellation`. */
  reason?: string;
}

export interface Cancellation {
  /** `false` when the run had ended already. */
  requested: boolean;
}

export async function cancel(
  context: ClientContext,
  runId: string,
  options: CancelOptions = {},
): Promise<Cancellation> {
  checkKeys("the cancellation's options", options, ["reason"]);
  const { reason } = options;
  if (reason !== undefined) checkArgument("the reason", reason, "a string", typeof reason === "string");
  const run = await describeRoot(context, runId, "cancelled");
  if (!isOpen(run)) return { requested: false };

  const handle = chainOf(context, run);
  try {
    // A run that has reached Temporal's limit on signals is cancelled without its reason.
    if (reason) await handle.signal(internalWire.cancelReason, reason).catch(() => {});
    await handle.cancel();
    return { requested: true };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return { requested: false };
    throw error;
  }
}
