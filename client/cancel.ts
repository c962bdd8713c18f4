import { WorkflowNotFoundError } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import { internalWire } from "../contracts/wire.js";
import { checkArgument, checkKeys } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { describeRun, isOpen, rootOf } from "./describe-run.js";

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
  const run = await describeRun(context, runId);
  const root = rootOf(run);
  if (root !== undefined) {
    const [part, whole] = [runId, root].map((id) => JSON.stringify(id));
    throw new RunError("input_invalid", `${part} is a part of the run ${whole}, and is cancelled only with it`);
  }
  if (!isOpen(run)) return { requested: false };

  // The run may continue as new meanwhile, so this names its chain of histories, and not the present one.
  const firstExecutionRunId = run.raw.workflowExecutionInfo?.firstRunId || undefined;
  const handle = context.temporal.workflow.getHandle(runId, undefined, { firstExecutionRunId });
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
