import { RunError } from "../../contracts/errors.js";
import type { Submission } from "../../contracts/graphs/submission.js";
import { integerFrom, listOf, name, object, type Rules, required } from "../../contracts/rules.js";
import { requireValidGraph } from "./check-graph.js";

export const submissionRules: Rules = {
  submitter: required(object({ store: required(name), id: required(name) })),
  allow: object({ tools: listOf(name), workflows: listOf(name), adapters: listOf(name) }),
  concurrency: integerFrom(1),
};

/** Throws `invalid_graph` for whatever can be known to be wrong without a worker. */
export function requireSubmittable({ graph, allow }: Pick<Submission, "graph" | "allow">): void {
  const { tools = [], workflows = [], adapters = [] } = allow ?? {};
  requireValidGraph(graph, allow && { tools, workflows, adapters });
  if (graph.continuation === "reinvoke")
    throw new RunError("invalid_graph", '"continuation" cannot be "reinvoke": a record has no workflow to start again');
}
