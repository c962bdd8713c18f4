export const conditions = ["succeeded", "failed", "always"] as const;
export const failureModes = ["block", "edges"] as const;
export const continuations = ["message", "reinvoke", "none"] as const;

export type Continuation = (typeof continuations)[number];

export interface Edge {
  task: string;
  when: (typeof conditions)[number];
}

export type GraphTask = {
  id: string;
  /** A bare id means `when: "succeeded"`. */
  dependsOn?: readonly (string | Edge)[];
} & (
  | { kind: "tool"; tool: string; input?: unknown }
  | { kind: "agent"; adapter: string; prompt: string }
  | { kind: "workflow"; workflow: string; input?: unknown }
  | { kind: "approval"; prompt: string }
);

/** Tasks and their dependencies, as data. */
export interface TaskGraph {
  name: string;
  tasks: readonly GraphTask[];
  /** Default: `"block"`. */
  failure?: (typeof failureModes)[number];
  /** Default: `"message"`. */
  continuation?: Continuation;
}

export interface TaskOutcome {
  status: "succeeded" | "failed" | "skipped" | "cancelled";
  /** Why it was skipped. */
  detail?: "blocked" | "condition";
  output?: unknown;
  error?: { code: string; message: string };
}

export interface GraphOutcome {
  /** `"failed"` if any task has failed, or the graph has an `error`. */
  status: "succeeded" | "failed" | "cancelled";
  tasks: Record<string, TaskOutcome>;
  cost_usd: number;
  /** What stopped the whole graph, such as the run's cap. */
  error?: { code: string; message: string };
}

/** What the step gives when its submitter does not wait. */
export interface SubmittedGraph {
  status: "submitted";
  /** The id of the graph's own run. */
  graph_id: string;
}

export const graphLimits = { tasks: 1_000, reinvocations: 5, idLength: 64 } as const;

export const edgesOf = ({ dependsOn = [] }: GraphTask): Edge[] =>
  dependsOn.map((edge) => (typeof edge === "string" ? { task: edge, when: "succeeded" } : edge));

/** What becomes of a task once all its dependencies have ended: it runs, or is skipped for this reason. */
export function skipReason(
  { failure = "block" }: TaskGraph,
  task: GraphTask,
  statusOf: (id: string) => TaskOutcome["status"] | undefined,
): TaskOutcome["detail"] {
  const edges = edgesOf(task);
  if (failure === "block") return edges.every((edge) => statusOf(edge.task) === "succeeded") ? undefined : "blocked";
  const holds = ({ task, when }: Edge): boolean =>
    when === "always" || statusOf(task) === when || statusOf(task) === "skipped";
  return edges.every(holds) ? undefined : "condition";
}
