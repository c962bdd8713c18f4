import { graphLimits, type TaskGraph } from "../../contracts/graphs/graph.js";
import { isRecord } from "../../contracts/json.js";
import { callable, flag, integerFrom, listOf, name, required, rule } from "../../contracts/rules.js";
import type { Allowed } from "../graphs/check-graph.js";
import type { Selector, StepBase } from "../step.js";
import { routeOf, type ToolRef } from "../tool-route.js";
import { toolRef } from "../tool-rules.js";
import type { Workflow } from "../workflow.js";
import type { Kind } from "./kind.js";

/** What the tasks of a graph may use, and how they run. */
export interface GraphSettings {
  tools?: readonly ToolRef[];
  workflows?: readonly Workflow[];
  adapters?: readonly string[];
  /** Tasks in flight at once, approvals aside. Default: no cap. */
  concurrency?: number;
  /** Default, and at most: 1,000. */
  maxTasks?: number;
  /** Makes the tool and agent tasks cacheable. */
  cacheable?: boolean;
}

export interface GraphStep extends StepBase, GraphSettings {
  kind: "graph";
  graph: Selector<TaskGraph>;
}

export function allowedBy({ tools = [], workflows = [], adapters = [], maxTasks }: GraphSettings): Allowed {
  return {
    tools: tools.map((ref) => routeOf(ref).tool.id),
    workflows: workflows.map(({ id }) => id),
    adapters,
    maxTasks,
  };
}

/** A task names what it uses by id, so an id must mean one thing. */
function conflict(step: GraphStep): string | undefined {
  const { tools = [], workflows = [] } = allowedBy(step);
  for (const [field, ids] of Object.entries({ tools, workflows })) {
    const twice = ids.find((id, index) => ids.indexOf(id) < index);
    if (twice !== undefined) return `"${field}" lists "${twice}" twice`;
  }
  return undefined;
}

export const graphKind: Kind<GraphStep> = {
  rules: {
    graph: required(callable),
    tools: listOf(toolRef),
    workflows: listOf(rule("a workflow", isRecord)),
    adapters: listOf(name),
    concurrency: integerFrom(1),
    maxTasks: rule(
      `an integer from 1 to ${graphLimits.tasks}`,
      (value) => integerFrom(1).holds(value) && (value as number) <= graphLimits.tasks,
    ),
    cacheable: flag,
  },
  conflict,
  lists: () => [],
  workflows: ({ workflows }) => (Array.isArray(workflows) ? workflows.map((workflow) => ({ workflow })) : []),
  makesSteps: true,
  weight: () => 4,
  shape: "child",
  label: ({ maxTasks }) => (maxTasks === undefined ? undefined : `at most ${maxTasks} tasks`),
};
