import { RunError } from "../../contracts/errors.js";
import type { JsonObject } from "../../contracts/json.js";

/** Why an upgrade is refused, as an error's `data.reason` has it. */
export type RefusalReason =
  | "closed"
  | "cancelled"
  | "old_release"
  | "unversioned"
  | "no_worker"
  | "task_graph"
  | "coding_agent"
  | "busy"
  | "new_code_fails"
  | "needs_accept";

/** `why` completes "cannot be upgraded:". */
export function refusal(runId: string, reason: RefusalReason, why: string, data?: JsonObject): RunError {
  return new RunError("upgrade_refused", `${JSON.stringify(runId)} cannot be upgraded: ${why}`, {
    data: { reason, ...data },
  });
}
