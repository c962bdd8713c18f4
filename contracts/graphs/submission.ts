import type { Json } from "../json.js";
import { operation } from "../operations.js";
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
  allow?: { tools?: readonly string[]; workflows?: readonly string[]; adapters?: readonly string[] };
  /** Tasks in flight at once. Default: no cap. */
  concurrency?: number;
}

/**
 * Returns a `ToolRoute`, without schemas, for each of `tools` that the worker has, and
 * the ids of all that it has. Fails if
 * it has no such store.
 */
export const prepareSubmission = operation<{ store: string; tools: string[] }, { routes: object[]; ids: string[] }>(
  "perdure.submission",
);

export type SubmitterCall = { store: string; settlement: Settlement } & (
  | { method: "readStatus" | "assignCost" | "wake" }
  | { method: "claim"; marker: Marker }
  | { method: "deliver"; outcome: Json }
);

export const callSubmitter = operation<SubmitterCall, string | null>("perdure.submitter");
