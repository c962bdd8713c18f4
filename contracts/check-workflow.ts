import { RunError } from "./errors.js";
import { duration, fieldProblems, name, object, type Rules, required, schema, selector, text } from "./field-rules.js";
import { isRecord } from "./json.js";
import { limits } from "./limits.js";
import { childPath } from "./paths.js";
import { conflictIn, stepList, stepRules } from "./step-rules.js";
import { describeValue, listChoices } from "./text.js";
import { toolRouteRules } from "./tool-rules.js";

const workflowRules: Rules = {
  id: required(name),
  name: text,
  description: text,
  inputSchema: schema,
  outputSchema: schema,
  steps: required(stepList),
  "~steps": selector,
  output: selector,
  timeoutMs: duration,
  gateHook: object(toolRouteRules),
};

interface Position {
  /** The container's path. */
  path: string;
  /** The ids that are taken in this scope. */
  ids: Set<string>;
  /** What encloses the step and rules out `end`, if anything does. */
  inside?: string;
  depth: number;
}

/** Walks a definition that may be wrong in any way, so it trusts no type. */
class Checker {
  readonly problems: string[] = [];

  /** A workflow in `seen` is not checked again, which also lets one contain itself. */
  constructor(private readonly seen: WeakSet<object>) {}

  workflow(workflow: unknown, path: string, depth: number): void {
    const where = path === "" ? "workflow" : `the workflow of step '${path}'`;
    if (!isRecord(workflow)) {
      this.problems.push(`${where}: expected an object with "id" and "steps", but got ${describeValue(workflow)}`);
      return;
    }
    if (this.seen.has(workflow)) return;
    this.seen.add(workflow);
    const before = this.problems.length;
    for (const problem of fieldProblems(workflow, workflowRules)) this.problems.push(`${where}: ${problem}`);
    this.list(workflow.steps, { path, ids: new Set(), depth });
    if (this.problems.length > before) this.seen.delete(workflow);
  }

  private list(steps: unknown, position: Position): void {
    if (Array.isArray(steps)) for (const [index, step] of steps.entries()) this.step(step, position, index);
  }

  step(step: unknown, position: Position, index = 0): void {
    const id = isRecord(step) && typeof step.id === "string" && step.id !== "" ? step.id : undefined;
    const path = childPath(position.path, id ?? `#${index + 1}`);
    const report = (problem: string): void => void this.problems.push(`step '${path}': ${problem}`);
    if (!isRecord(step)) return report(`expected a step, but got ${describeValue(step)}`);
    if (position.depth > limits.stepDepth) return report(`steps nest deeper than the limit of ${limits.stepDepth}`);

    if (id !== undefined && position.ids.has(id)) report(`duplicate id "${id}": ids must be unique in a scope`);
    if (id !== undefined) position.ids.add(id);

    const rules = stepRules.get(step.kind as string);
    if (rules === undefined) {
      const fault = step.kind === undefined ? '"kind" is missing' : `unknown kind ${JSON.stringify(String(step.kind))}`;
      return report(`${fault}. Kinds: ${listChoices(stepRules.keys())}`);
    }
    const problems = fieldProblems(step, rules);
    const conflict = problems.length === 0 ? conflictIn(step as never) : undefined;
    for (const problem of conflict === undefined ? problems : [conflict]) report(problem);
    if (step.kind === "end" && position.inside !== undefined) report(`"end" is not allowed in ${position.inside}`);

    this.contents(step, { ...position, path, depth: position.depth + 1 });
  }

  private contents(step: Record<string, unknown>, inner: Position): void {
    if (step.kind === "group") this.list(step.steps, inner);
    if (step.kind === "loop") this.list(step.body, inner);
    if (step.kind === "branch") this.alternatives([step.then, step.otherwise], inner);
    if (step.kind === "approval") this.alternatives([step.onApprove, step.onReject], inner);
    if (step.kind === "subworkflow" && isRecord(step.workflow)) this.workflow(step.workflow, inner.path, inner.depth);
    if (step.kind === "graph" && Array.isArray(step.workflows))
      for (const workflow of step.workflows.filter(isRecord)) this.workflow(workflow, inner.path, inner.depth);
    if (step.kind === "parallel" && Array.isArray(step.branches)) this.branches(step.branches, inner);
    if (step.catch === undefined && step.compensate === undefined) return;

    // These have scopes of their own, but their paths stand beside those of the steps that this one contains.
    const contained = [step.steps, step.then, step.otherwise, step.onApprove, step.onReject];
    if (isRecord(step.workflow)) contained.push(step.workflow.steps);
    const ids = new Set(contained.flatMap((list) => (Array.isArray(list) ? list.map((entry) => entry?.id) : [])));
    if (isRecord(step.catch)) this.list(step.catch.steps, { ...inner, ids });
    if (isRecord(step.compensate)) this.step(step.compensate, { ...inner, ids, inside: "a compensation" });
  }

  /** Only one of the lists runs, so they may share ids. */
  private alternatives(lists: unknown[], position: Position): void {
    const added = lists.flatMap((list) => {
      const ids = new Set(position.ids);
      this.list(list, { ...position, ids });
      return [...ids].slice(position.ids.size);
    });
    for (const id of added) position.ids.add(id);
  }

  private branches(branches: unknown[], position: Position): void {
    const ids = new Set<unknown>();
    for (const { id, steps } of branches.filter(isRecord)) {
      if (ids.has(id)) this.problems.push(`step '${position.path}': duplicate branch id "${String(id)}"`);
      ids.add(id);
      const path = childPath(position.path, String(id));
      this.list(steps, { path, ids: new Set(), inside: "a parallel branch", depth: position.depth });
    }
  }
}

/** Every problem in a workflow's definition. */
export function checkWorkflow(workflow: unknown): string[] {
  const checker = new Checker(new WeakSet());
  checker.workflow(workflow, "", 0);
  return checker.problems;
}

/** Every problem in a step that a `body` or a stage gave. `seen` spares a subworkflow a check for each item. */
export function checkItemStep(step: unknown, itemPath: string, ids: Set<string>, seen: WeakSet<object>): string[] {
  const checker = new Checker(seen);
  checker.step(step, { path: itemPath, ids, inside: "an item", depth: 0 });
  return checker.problems;
}

export function invalidWorkflow(problems: string[]): RunError {
  const reason =
    problems.length === 1 ? `${problems[0]}` : `${problems.length} problems:\n- ${listChoices(problems, 100, "\n- ")}`;
  return new RunError("invalid_workflow", reason);
}
