import type { ClientContext } from "../../client/context.js";
import { describeRun, isOpen } from "../../client/describe-run.js";
import { keptApprovals } from "../../client/retry/kept-approvals.js";
import { RunError } from "../../contracts/errors.js";
import { shellCommand } from "../shell.js";

/**
 * A fork keeps the decisions before its step, and runs again what had succeeded. That would let a caller who may not
 * approve do twice what a person has approved once.
 */
export async function refuseForkPastApproval(context: ClientContext, runId: string, from: string): Promise<void> {
  const run = await describeRun(context, runId);
  if (isOpen(run)) return;
  for await (const step of keptApprovals(context, run)) {
    // A fork at an approval asks it again.
    if (step === from) continue;
    throw new RunError(
      "input_invalid",
      `from: a fork could repeat what was approved once, at ${JSON.stringify(step)}. ` +
        `Leave "from" out, or ask the user to run: ${shellCommand("retry", [runId], { from })}`,
    );
  }
}
