import type { TaskGraph } from "../../contracts/graphs/graph.js";
import type { GraphStep } from "../../definition/kinds/graph.js";
import { load, read } from "../calls/stored-values.js";
import { followAddress } from "../children/follow-address.js";
import { unpackSites } from "../children/pack.js";
import type { GraphWork } from "../children/protocol.js";
import type { RunContext, Site } from "../context.js";
import { rootContext } from "../context.js";
import type { Execution } from "../execution.js";
import { runRoot } from "../run-root.js";
import { Value } from "../value.js";
import { runGraphRoot } from "./graph-root.js";
import type { Launch } from "./launch.js";
import { type GraphEnd, runGraph } from "./run-graph.js";
import { runSubmitter } from "./run-submitter.js";

/** Runs the graph that the `graph` step at `place` has checked, and settles it with that step's run. */
export function runStepGraph(ctx: RunContext, { graph, submitterId, continuation }: GraphWork): Promise<GraphEnd> {
  return runGraph(ctx, runSubmitter(ctx, submitterId, continuation), async () => ({
    settings: await followAddress<GraphStep>(ctx),
    graph: (await read(ctx, new Value(graph))) as TaskGraph,
  }));
}

/** Runs a root that another run has launched to its end, which it leaves in `execution.ending`. */
export function runLaunched(execution: Execution, { start }: Launch): Promise<void> {
  const root = rootContext(execution);
  execution.changed();
  if (start.type === "graph") {
    const ctx = { ...root, ...(unpackSites(start.site)[0] as Site) };
    return runGraphRoot(ctx, () => runStepGraph(ctx, start));
  }
  const input = new Value(start.input);
  return runRoot(root, { prepare: () => load(root, input), input: () => input.read(), options: undefined, known: [] });
}
