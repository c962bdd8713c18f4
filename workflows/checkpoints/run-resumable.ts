import type { Workflow } from "../../definition/workflow.js";
import type { Resumption } from "../children/protocol.js";
import type { RunContext } from "../context.js";
import { runBody } from "../run-body.js";
import type { Value } from "../value.js";
import { unpackPosition } from "./position.js";

/**
 * Runs a subworkflow in its child, from its start or from `resumed`. If it is asked to make way, it stops between two
 * steps, and returns where. Its totals and its compensations go to the parent then, as any child's do.
 */
export function runResumable(
  workflow: Workflow,
  ctx: RunContext,
  resumed?: Resumption,
): Promise<{ value?: Value; resume?: Resumption }> {
  const { execution } = ctx;
  const { continuation, records, gates, background } = execution;
  const { scope = ctx.scope, frame } = resumed === undefined ? {} : unpackPosition(resumed.position);
  if (resumed !== undefined) {
    execution.startedAt = resumed.startedAt;
    records.restore({ ...resumed.records, events: 0 });
  }
  return new Promise((resolve, reject) => {
    continuation.successor = {
      // Clients answer a gate at the workflow that holds it, which must therefore stay open.
      allowed: () => gates.size === 0,
      async prepare() {},
      takeOver(position) {
        if (!background.idle) return false;
        const part = (resumed?.part ?? 1) + 1;
        execution.setMetadata("continued_in_part", part);
        resolve({ resume: { part, position, startedAt: execution.startedAt, records: records.save() } });
        return true;
      },
    };
    const steps = continuation.track({ ...ctx, scope, undo: [] }, frame);
    runBody(workflow, { ...steps, undo: ctx.undo }).then((value) => resolve({ value }), reject);
  });
}
