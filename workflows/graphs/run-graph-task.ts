import { RunError } from "../../contracts/errors.js";
import { edgesOf, type GraphTask, type TaskOutcome } from "../../contracts/graphs/graph.js";
import { childPath } from "../../contracts/paths.js";
import { clip } from "../../contracts/text.js";
import type { GraphSettings } from "../../definition/kinds/graph.js";
import type { Step } from "../../definition/kinds/index.js";
import { type ChildPlan, resultOf, runChild } from "../children/run-child.js";
import { compensate, type UndoEntry } from "../compensation.js";
import { inside, type RunContext } from "../context.js";
import { isCatchable, stopAt } from "../ended.js";
import { withRecord } from "../execution/records.js";
import { FORKED } from "../journal.js";
import { runStep } from "../run-step.js";
import { type Scope, STEP_KEY } from "../scope.js";
import { Value } from "../value.js";

import { taskStep } from "./task-step.js";

/** A task's outcome, with its output left where it is, which may be in storage. */
export type TaskEnd = Omit<TaskOutcome, "output"> & {
  output?: Value;
  /** In a retry: it lies at or after the fork, so its dependents must run again. */
  forked?: boolean;
};

export const taskOutcome = ({ forked: _, ...outcome }: TaskEnd): Value => Value.record(outcome);

/** Past this, in units of `Host.fullness`, a history has no room left for another task and for settlement. */
const NO_ROOM = 8;

/** A task sees its own dependencies and nothing else, so what is sent to a child does not grow with the graph. */
function scopeOf(graph: RunContext, task: GraphTask, ends: ReadonlyMap<string, TaskEnd>): Scope {
  const dependencies = edgesOf(task).map(({ task: id }) => [id, ends.get(id) as TaskEnd] as const);
  const scope = graph.scope.child();
  if (dependencies.some(([, { forked }]) => forked)) scope.set(FORKED, Value.of(true));
  if ("prompt" in task) scope.set("input", Value.object(dependencies.map(([id, end]) => [id, taskOutcome(end)])));
  else for (const [id, { output }] of dependencies) if (output !== undefined) scope.set(STEP_KEY + id, output);
  return scope;
}

/** A conversation can be of any length, so an agent's task runs in a child, and the graph copies the child's record. */
function runInChild({ id, kind }: Step, container: RunContext): Promise<Value> {
  const path = childPath(container.path, id);
  return withRecord(container, path, kind, async ({ record }) => {
    const plan: ChildPlan = { name: path, label: path, type: `${container.workflow}:task`, work: { type: "step" } };
    const { outcome, steps } = await runChild(container, plan);
    const own = steps.find((step) => step.id === path);
    const { id: _, type, status, started_at, ended_at, output, error, ...fields } = own ?? {};
    Object.assign(record.fields, fields);
    return resultOf(container, outcome);
  });
}

export const failedTask = ({ code, reason }: RunError): TaskEnd => ({
  status: "failed",
  error: { code, message: clip(reason, 2_000) },
});

/** Runs one task, whose dependencies are in `ends`. It throws only what must stop the whole graph. */
export async function runGraphTask(
  settings: GraphSettings,
  graph: RunContext,
  task: GraphTask,
  ends: ReadonlyMap<string, TaskEnd>,
): Promise<TaskEnd> {
  if (graph.execution.host.fullness() > NO_ROOM) {
    const advice = 'Divide it, or give some of its work to a "workflow" task.';
    throw new RunError("limit_exceeded", `the graph's tasks have filled its history. ${advice}`);
  }
  const undo: UndoEntry[] = [];
  const path = childPath(graph.path, task.id);
  const scope = scopeOf(graph, task, ends);
  const { planner } = graph.execution;
  if (planner && edgesOf(task).some((edge) => planner.endsAt(childPath(graph.path, edge.task), scope)))
    planner.waitsAt(path);
  const forked = (): boolean => scope.get(FORKED) !== undefined || graph.execution.run.options.retryOf?.from === path;
  try {
    const step = taskStep(settings, task);
    const ctx = inside(graph, [{ task: Value.of(task) }], { scope, undo });
    const output = await (task.kind === "agent" ? runInChild : runStep)(step, ctx);
    return { status: "succeeded", output, forked: forked() };
  } catch (thrown) {
    const stop = stopAt(path, thrown);
    if (!isCatchable(stop)) throw stop;
    await compensate(graph, undo.splice(0), [path]);
    return { ...failedTask(stop), forked: forked() };
  } finally {
    for (const entry of undo) graph.undo.push(entry);
  }
}
