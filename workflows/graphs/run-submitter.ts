import type { Continuation } from "../../contracts/graphs/graph.js";
import type { Marker } from "../../contracts/graphs/settlement.js";
import { storeIfLarge } from "../calls/stored-values.js";
import { childId } from "../children/run-child.js";
import type { RunContext } from "../context.js";
import { nonCancellable } from "../context.js";
import { detachedRunOf, launch } from "./launch.js";
import type { Recipient } from "./settle.js";

/**
 * The Perdure run `submitterId`, as the graph at `place` settles with it. A run parks in the very workflow task that
 * starts its graph, or else does not park at all, so it is never found `Running` on its way there.
 */
export function runSubmitter(graph: RunContext, submitterId: string, continuation: Continuation): Recipient {
  const { execution } = graph;
  const ctx = nonCancellable(graph);
  const waits = continuation === "message";
  // Only the graph's own workflow claims it, so its history keeps it.
  let claimed: Marker | undefined;
  return {
    submitterId,
    continuation,
    submitter: {
      readStatus: async () =>
        !waits ? "Continued" : execution.lifecycle.cancelRequestedAt !== undefined ? "Cancelled" : "Paused",
      async assignCost({ graphId, status }) {
        // A submitter that waits takes the totals from its child's result.
        if (!waits)
          await execution.host.send(submitterId, [
            { type: "graph", graphId, status, spend: execution.totals.progress.spend },
          ]);
      },
      // The child's end wakes a submitter that waits, and carries the outcome to it.
      async wake() {},
      async claim(_, marker) {
        claimed ??= marker;
        return claimed;
      },
      async deliver(_, outcome) {
        if (continuation !== "reinvoke") return;
        const run = detachedRunOf(execution, childId(ctx, "~again"));
        run.reinvocations = (run.reinvocations ?? 0) + 1;
        // The id is the idempotency key: a second start of it is refused.
        await launch(ctx, run.workflow, {
          run,
          start: { type: "reinvocation", input: await storeIfLarge(ctx, outcome) },
        });
      },
    },
  };
}
