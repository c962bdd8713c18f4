import { RunError } from "../../contracts/errors.js";
import { graphLimits, type SubmittedGraph, type TaskGraph } from "../../contracts/graphs/graph.js";
import { SUBMITTED_GRAPH } from "../../contracts/graphs/submission.js";
import { requireValidGraph } from "../../definition/graphs/check-graph.js";
import { allowedBy, type GraphStep } from "../../definition/kinds/graph.js";
import { storeIfLarge } from "../calls/stored-values.js";
import { packSites } from "../children/pack.js";
import type { GraphWork, Run } from "../children/protocol.js";
import { childId, resultOf, runChild } from "../children/run-child.js";
import type { StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import { followOrRun } from "../follow/follow-or-run.js";
import { detachedRunOf, launch } from "../graphs/launch.js";
import { FORKED } from "../journal.js";
import { Scope } from "../scope.js";
import { Value } from "../value.js";

function requireReinvocable({ workflow, reinvocations = 0 }: Run): void {
  if (workflow === SUBMITTED_GRAPH) {
    throw new RunError("invalid_graph", '"continuation" cannot be "reinvoke" within a graph that a client submitted');
  }
  if (reinvocations < graphLimits.reinvocations) return;
  const limit = `the workflow has been reinvoked ${reinvocations} times in a row, which is the limit`;
  throw new RunError("limit_exceeded", `${limit}. Give this graph the "continuation" "message" or "none".`);
}

export async function runGraphStep(step: GraphStep, ctx: StepContext): Promise<Value> {
  const { execution, path } = ctx;
  const given = await evaluateValue(ctx, "graph", step.graph, "input");
  requireValidGraph(given.read(), allowedBy(step));
  const { continuation = "message" } = given.read() as TaskGraph;
  if (continuation === "reinvoke") requireReinvocable(execution.run);

  const id = childId(ctx, path);
  const type = `${ctx.workflow}:graph`;
  // Tasks read only each other, so the graph takes none of the outputs that are bound here.
  const scope = new Scope();
  if (ctx.scope.get(FORKED) !== undefined) scope.set(FORKED, Value.of(true));
  const site = await packSites(ctx, [{ ...ctx, scope }]);
  const graph = await storeIfLarge(ctx, given);
  const work: GraphWork = { type: "graph", graph, submitterId: execution.run.id, continuation };
  ctx.record.fields.graph_id = id;
  if (continuation === "message") return resultOf(ctx, (await runChild(ctx, { name: path, type, work, site })).outcome);

  const inputs = given.encoded.wire;
  const submit = async (): Promise<Value> => {
    if (!(await launch(ctx, type, { run: detachedRunOf(execution, id), start: { ...work, site } }))) {
      throw new RunError("run_exists", `the graph "${id}" of an earlier run with this id is still open`);
    }
    const output = Value.of({ status: "submitted", graph_id: id } satisfies SubmittedGraph);
    // A retry passes over this note, and submits the graph again.
    execution.journal.noteForFollowers(ctx, { step: path, inputs, output: output.encoded });
    return output;
  };
  return followOrRun(ctx, { kind: step.kind, inputs: () => inputs, mutates: true }, submit);
}
