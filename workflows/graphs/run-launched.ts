import type { TaskGraph } from "../../contracts/graphs/graph.js";
import type { Encoded } from "../../contracts/values.js";
import type { GraphStep } from "../../definition/kinds/graph.js";
import { read } from "../calls/stored-values.js";
import { followAddress } from "../children/follow-address.js";
import { unpackSites } from "../children/pack.js";
import type { GraphWork } from "../children/protocol.js";
import { type RunContext, rootContext, type Site } from "../context.js";
import type { RootExecution } from "../execution/root-execution.js";
import { type RootArguments, runRoot } from "../run-root.js";
import { Value } from "../value.js";
import type { Launch } from "./launch.js";
import { type GraphEnd, graphEnding, runGraph } from "./run-graph.js";
import { runSubmitter } from "./run-submitter.js";

/** Runs the graph that the `graph` step at `ctx` has checked, and settles it with that step's run. */
export function runStepGraph(ctx: RunContext, { graph, submitterId, continuation }: GraphWork): Promise<GraphEnd> {
  return runGraph(ctx, runSubmitter(ctx, submitterId, continuation), async () => ({
    settings: await followAddress<GraphStep>(ctx),
    graph: (await read(ctx, new Value(graph))) as TaskGraph,
  }));
}

/** Runs a root that another run has launched: a graph, a detached subworkflow, or a workflow that a graph starts again. */
export function runLaunched(
  root: RootExecution,
  { start }: Launch,
  from: Pick<RootArguments, "position" | "upgraded"> = {},
): Promise<void> {
  const ctx = rootContext(root);
  if (start.type === "graph") {
    const step = { ...ctx, ...(unpackSites(start.site)[0] as Site) };
    return root.runToEnd(async () => graphEnding(step, await runStepGraph(step, start)));
  }
  return runRoot(root, { input: () => launchedInput(ctx, start.input), options: undefined, known: [], ...from });
}

export const launchedInput = async (ctx: RunContext, input: Encoded): Promise<Value> =>
  Value.of(await read(ctx, new Value(input)), "input");
