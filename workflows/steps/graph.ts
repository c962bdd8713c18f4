import { RunError } from "../../contracts/errors.js";
import { requireValidGraph } from "../../contracts/graphs/check-graph.js";
import { graphLimits, type SubmittedGraph, type TaskGraph } from "../../contracts/graphs/graph.js";
import { allowedBy, type GraphStep } from "../../contracts/graphs/step.js";
import { SUBMITTED_GRAPH } from "../../contracts/graphs/submission.js";
import { portable } from "../calls/stored-values.js";
import { packSites } from "../children/pack.js";
import type { Run } from "../children/protocol.js";
import { childId, resultOf, runChild } from "../children/run-child.js";
import { evaluateValue } from "../evaluate.js";
import { heirOf, launch } from "../graphs/launch.js";
import { FORKED } from "../journal.js";
import type { StepPlace } from "../place.js";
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

export async function runGraphStep(step: GraphStep, place: StepPlace): Promise<Value> {
  const { execution, path } = place;
  const given = await evaluateValue(place, "graph", step.graph, "input");
  requireValidGraph(given.read(), allowedBy(step));
  const { continuation = "message" } = given.read() as TaskGraph;
  if (continuation === "reinvoke") requireReinvocable(execution.run);

  const id = childId(place, path);
  const type = `${place.workflow}:graph`;
  // Tasks read only each other, so the graph takes none of the outputs that are bound here.
  const scope = new Scope();
  if (place.scope.get(FORKED) !== undefined) scope.set(FORKED, Value.of(true));
  const site = await packSites(place, [{ ...place, scope }]);
  const work = {
    type: "graph",
    graph: await portable(place, given),
    submitterId: execution.run.id,
    continuation,
  } as const;
  place.record.fields.graph_id = id;
  if (continuation === "message")
    return resultOf(place, (await runChild(place, { name: path, type, work, site })).outcome);

  if (!(await launch(place, type, { run: heirOf(execution, id), start: { ...work, site } }))) {
    throw new RunError("run_exists", `the graph "${id}" of an earlier run with this id is still open`);
  }
  return Value.of({ status: "submitted", graph_id: id } satisfies SubmittedGraph);
}
