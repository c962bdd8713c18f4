import { problemsError } from "../../contracts/errors.js";
import { conditions, continuations, failureModes, graphLimits } from "../../contracts/graphs/graph.js";
import { isRecord } from "../../contracts/json.js";
import { listReferences } from "../../contracts/references.js";
import { anything, fieldProblems, listOf, name, oneOf, type Rules, required, rule } from "../../contracts/rules.js";
import { clip, describeValue, listChoices } from "../../contracts/text.js";
import { fieldPath } from "../../contracts/values.js";
import { findCycles } from "./find-cycles.js";

/** The names that a graph may use. Where a list is absent, any name passes. */
export interface Allowed {
  tools?: readonly string[];
  workflows?: readonly string[];
  adapters?: readonly string[];
  maxTasks?: number;
}

const graphRules: Rules = {
  name: required(name),
  tasks: required(listOf(anything)),
  failure: oneOf(...failureModes),
  continuation: oneOf(...continuations),
};

const ID = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*$/u;

const taskId = rule(
  `up to ${graphLimits.idLength} letters, digits, "-" and "_", starting with a letter or a digit`,
  (value) => typeof value === "string" && value.length <= graphLimits.idLength && ID.test(value),
);

const kindRules = new Map<unknown, Rules>([
  ["tool", { tool: required(name), input: anything }],
  ["agent", { adapter: required(name), prompt: required(name) }],
  ["workflow", { workflow: required(name), input: anything }],
  ["approval", { prompt: required(name) }],
]);

const taskRules: Rules = {
  id: required(taskId),
  kind: required(oneOf(...(kindRules.keys() as Iterable<string>))),
  dependsOn: rule("an array", Array.isArray),
};

const edgeRules: Rules = { task: required(name), when: required(oneOf(...conditions)) };

const quote = (text: string): string => JSON.stringify(clip(text, 80));

type Fields = Record<string, unknown>;

const dependenciesOf = ({ dependsOn }: Fields): string[] =>
  (Array.isArray(dependsOn) ? dependsOn : [])
    .map((edge) => (isRecord(edge) ? edge.task : edge))
    .filter((id) => typeof id === "string");

function* shapeProblems(task: Fields, at: string): Generator<string> {
  const own = kindRules.get(task.kind);
  // With no kind to go by, no other field can be called unknown.
  const known = own === undefined ? { id: task.id, kind: task.kind, dependsOn: task.dependsOn } : task;
  yield* fieldProblems(known, { ...taskRules, ...own }, `${at}.`);
}

function* edgeProblems(task: Fields, at: string, graph: Fields, ids: ReadonlyMap<string, unknown>): Generator<string> {
  for (const [index, edge] of (Array.isArray(task.dependsOn) ? task.dependsOn : []).entries()) {
    const field = `${at}.dependsOn[${index}]`;
    const id: unknown = isRecord(edge) ? edge.task : edge;
    if (isRecord(edge)) yield* fieldProblems(edge, edgeRules, `${field}.`);
    else if (typeof id !== "string")
      yield `"${field}" must be a task's id or { task, when }, but is ${describeValue(id)}`;
    if (typeof id === "string" && !ids.has(id))
      yield `"${field}" is the unknown task ${quote(id)}. Tasks: ${clip(listChoices(ids.keys(), 20), 500)}`;
    if (isRecord(edge) && (edge.when === "failed" || edge.when === "always") && graph.failure !== "edges")
      yield `"${field}.when" is "${edge.when}", which needs "failure": "edges" on the graph`;
  }
}

function* nameProblems(task: Fields, at: string, allowed: Allowed): Generator<string> {
  for (const field of ["tool", "workflow", "adapter"] as const) {
    const [used, choices] = [task[field], allowed[`${field}s`]];
    if (typeof used === "string" && choices !== undefined && !choices.includes(used))
      yield `"${at}.${field}" is ${quote(used)}, which is not allowed. Allowed ${field}s: ${listChoices(choices)}`;
  }
}

function* referenceProblems(task: Fields, at: string): Generator<string> {
  const dependencies = new Set(dependenciesOf(task));
  for (const found of listReferences(task.input)) {
    const field = `"${fieldPath(`${at}.input`, found.at)}"`;
    if (found.problem !== undefined) yield `${field}: ${found.problem}`;
    else if (found.value.root !== "steps")
      yield `${field} reads $${found.value.root}, but a task can read only its dependencies, as $steps.<id>`;
    else if (!dependencies.has(found.value.step))
      yield `${field} reads the task ${quote(found.value.step)}, which must then be in "${at}.dependsOn"`;
  }
}

/** Every problem in a graph that may be wrong in any way, each with its field, in words that a model can repair from. */
export function checkGraph(graph: unknown, allowed: Allowed = {}): string[] {
  if (!isRecord(graph)) return [`a graph must be an object with "name" and "tasks", but is ${describeValue(graph)}`];
  const problems = fieldProblems(graph, graphRules);
  const { tasks } = graph;
  if (!Array.isArray(tasks)) return problems;
  const { maxTasks = graphLimits.tasks } = allowed;
  if (tasks.length === 0) problems.push('"tasks" is empty; a graph needs at least one task');
  if (tasks.length > maxTasks) {
    const advice = 'Give larger work to a "workflow" task that maps over it';
    problems.push(`"tasks" has ${tasks.length} tasks, over the limit of ${maxTasks}. ${advice}`);
    if (tasks.length > 2 * graphLimits.tasks) return problems;
  }

  const edges = new Map<string, string[]>();
  for (const [index, task] of tasks.entries()) {
    if (!isRecord(task) || typeof task.id !== "string") continue;
    if (edges.has(task.id)) problems.push(`"tasks[${index}].id" is the duplicate id ${quote(task.id)}`);
    else edges.set(task.id, dependenciesOf(task));
  }
  const inTasks = [...tasks].flatMap((task, index) => {
    const at = `tasks[${index}]`;
    if (!isRecord(task)) return [`"${at}" must be a task, but is ${describeValue(task)}`];
    return [
      ...shapeProblems(task, at),
      ...edgeProblems(task, at, graph, edges),
      ...nameProblems(task, at, allowed),
      ...referenceProblems(task, at),
    ];
  });
  const cycles = findCycles(edges).map(
    (cycle) => `"tasks" has a cycle, in which each depends on the next: ${clip(cycle.join(" → "), 2_000)}`,
  );
  return [...problems, ...cycles, ...inTasks];
}

/** Throws `invalid_graph`, with every problem. */
export function requireValidGraph(graph: unknown, allowed?: Allowed): void {
  const problems = checkGraph(graph, allowed).map((problem) => clip(problem, 2_500));
  if (problems.length > 0) throw problemsError("invalid_graph", problems);
}
