import type { Continuation } from "../../contracts/graphs/graph.js";
import type { Marker } from "../../contracts/graphs/settlement.js";
import { storeIfLarge } from "../calls/stored-values.js";
import { childId } from "../children/run-child.js";
import { nonCancellable, type RunContext } from "../context.js";
import { detachedRunOf, launch } from "./launch.js";
import type { Recipient } from "./settle.js";

/**
 * Returns the recipient for a graph that a step of the run `submitterId` has submitted. Such a run starts to wait in
 * the same workflow task that starts its graph, or does not wait at all. So unlike a record in a store, it is never
 * `Running` and about to pause.
 */
export function runSubmitter(graph: RunContext, submitterId: string, continuation: Continuation): Recipient {
  const { execution } = graph;
  const ctx = nonCancellable(graph);
  const waits = continuation === "message";
  // Only the graph's own workflow claims the marker, so a variable is durable enough.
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
