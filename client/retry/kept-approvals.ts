import { isRecord } from "../../contracts/json.js";
import { isStoredRef } from "../../contracts/values.js";
import { resolveValue } from "../../storage/values.js";
import type { ClientContext } from "../context.js";
import type { DescribedRun } from "../describe-run.js";
import { JournalReader } from "./read-journal.js";

/** The paths of the approvals that a retry of this run could reuse. A journal has no kinds, so the output tells. */
export async function* keptApprovals(
  context: ClientContext,
  { workflowId, runId }: DescribedRun,
): AsyncGenerator<string> {
  const { entries } = await new JournalReader(context).read({ workflowId, runId });
  for (const { step, output } of entries) {
    const wire = isStoredRef(output.wire) ? await resolveValue(context.storage, output.wire) : output.wire;
    if (isRecord(wire) && wire.approved === true) yield step;
  }
}
