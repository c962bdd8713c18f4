import { RunError } from "../errors.js";
import { integerFrom, listOf, name, object, type Rules, required } from "../field-rules.js";
import type { Json } from "../json.js";
import { operation } from "../operations.js";
import type { ToolRoute } from "../steps.js";
import { type Allowed, requireValidGraph } from "./check-graph.js";
import type { TaskGraph } from "./graph.js";
import type { Marker, Settlement } from "./settlement.js";

/** The workflow type of a graph that an application submits. */
export const SUBMITTED_GRAPH = "perdure:graph";

/** The input of that workflow. */
export interface Submission {
  v: 1;
  graph: TaskGraph;
  /** A record in the store that the workers' config has under this name. */
  submitter: { store: string; id: string };
  /** All that the graph may use. Default: whatever the worker serves. */
  allow?: Omit<Allowed, "maxTasks">;
  /** Tasks in flight at once. Default: no cap. */
  concurrency?: number;
}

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

/**
 * Gives the tools among `tools` that the worker has, without their schemas, and the ids of all that it has. Fails if
 * it has no such store.
 */
export const prepareSubmission = operation<{ store: string; tools: string[] }, { routes: ToolRoute[]; ids: string[] }>(
  "perdure.submission",
);

export type SubmitterCall = { store: string; settlement: Settlement } & (
  | { method: "readStatus" | "assignCost" | "wake" }
  | { method: "claim"; marker: Marker }
  | { method: "deliver"; outcome: Json }
);

export const callSubmitter = operation<SubmitterCall, string | null>("perdure.submitter");
