import { problemsError, type RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { childPath } from "../contracts/paths.js";
import {
  callable,
  duration,
  fieldProblems,
  flag,
  integerFrom,
  listOf,
  name,
  object,
  type Rules,
  required,
  rule,
  schema,
  text,
} from "../contracts/rules.js";
import { describeValue, listChoices } from "../contracts/text.js";
import { type AgentStep, agentKind } from "./kinds/agent.js";
import { kindOf, kinds, type Step } from "./kinds/index.js";
import { type InnerList, stepList } from "./kinds/kind.js";
import { toolEntries, workflowsIn } from "./tool-entry.js";
import { toolRef } from "./tool-rules.js";
import { FINALLY, isBuilderMethod } from "./workflow.js";

const workflowRules: Rules = {
  id: required(name),
  name: text,
  description: text,
  inputSchema: schema,
  outputSchema: schema,
  steps: required(stepList),
  "~steps": callable,
  output: callable,
  finally: rule(stepList.wanted, (given) => Array.isArray(given) || isBuilderMethod(given)),
  timeoutMs: duration,
  gateHook: toolRef,
  tags: callable,
  concurrency: object({ key: callable, limit: required(integerFrom(1)) }),
  debounce: object({ key: required(callable), ms: required(duration), maxMs: duration }),
};

const commonRules: Rules = {
  kind: required(name),
  id: required(name),
  description: text,
  catch: object({ codes: listOf(name), steps: required(stepList), rethrow: flag }),
  compensate: rule("a step", isRecord),
  "~next": callable,
};

const stepRules = new Map([...kinds].map(([key, kind]): [string, Rules] => [key, { ...commonRules, ...kind.rules }]));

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
  readonly warnings: string[] = [];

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
    const ids = new Set<string>();
    this.list(workflow.steps, { path, ids, depth });
    if (Array.isArray(workflow.finally) && ids.has(FINALLY))
      this.problems.push(`${where}: a step has the id "${FINALLY}", which the paths of its finally begin with`);
    this.list(workflow.finally, { path: childPath(path, FINALLY), ids: new Set(), inside: "a finally", depth });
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

    // Ids that UTF-8 cannot tell apart would share an idempotency key.
    const key = id?.toWellFormed();
    if (key !== undefined && position.ids.has(key)) report(`duplicate id "${id}": ids must be unique in a scope`);
    if (key !== undefined) position.ids.add(key);

    const rules = stepRules.get(step.kind as string);
    if (rules === undefined) {
      const fault = step.kind === undefined ? '"kind" is missing' : `unknown kind ${JSON.stringify(String(step.kind))}`;
      return report(`${fault}. Kinds: ${listChoices(stepRules.keys())}`);
    }
    const problems = fieldProblems(step, rules);
    const conflict = problems.length === 0 ? kindOf(step as never).conflict?.(step as never) : undefined;
    for (const problem of conflict === undefined ? problems : [conflict]) report(problem);
    const warning = problems.length === 0 ? kindOf(step as never).warning?.(step as never) : undefined;
    if (warning !== undefined) this.warnings.push(`step '${path}' will fail: ${warning}`);
    if (step.kind === "end" && position.inside !== undefined) report(`"end" is not allowed in ${position.inside}`);

    this.contents(step as never, { ...position, path, depth: position.depth + 1 });
  }

  private contents(step: Step, inner: Position): void {
    const kind = kindOf(step);
    const lists = kind.lists(step);
    const workflows = kind.workflows?.(step).filter(({ workflow }) => isRecord(workflow)) ?? [];
    if (lists[0]?.branch === undefined) this.alternatives(lists, inner);
    else this.branches(lists, inner);
    for (const { workflow } of workflows) this.workflow(workflow, inner.path, inner.depth);
    if (step.catch === undefined && step.compensate === undefined) return;

    // A catch and a compensation have scopes of their own, but their paths are beside those of these steps.
    const beside = [
      ...lists.filter(({ branch, repeats }) => branch === undefined && !repeats),
      ...workflows.filter(({ direct }) => direct).map(({ workflow }) => workflow),
    ];
    const ids = new Set(
      beside.flatMap(({ steps }) =>
        Array.isArray(steps) ? steps.map((entry) => String(entry?.id).toWellFormed()) : [],
      ),
    );
    if (isRecord(step.catch)) this.list(step.catch.steps, { ...inner, ids });
    if (isRecord(step.compensate)) this.step(step.compensate, { ...inner, ids, inside: "a compensation" });
  }

  /** Only one of the lists runs, so they may share ids. */
  private alternatives(lists: InnerList[], position: Position): void {
    if (lists.length === 1) return this.list(lists[0]?.steps, position);
    const added = lists.flatMap(({ steps }) => {
      const ids = new Set(position.ids);
      this.list(steps, { ...position, ids });
      return [...ids].slice(position.ids.size);
    });
    for (const id of added) position.ids.add(id);
  }

  private branches(lists: InnerList[], position: Position): void {
    const ids = new Set<string>();
    for (const { branch = "", steps, races } of lists) {
      if (ids.has(branch.toWellFormed()))
        this.problems.push(`step '${position.path}': duplicate branch id "${branch}"`);
      ids.add(branch.toWellFormed());
      const path = childPath(position.path, branch);
      const inside = races ? position.inside : "a parallel branch";
      this.list(steps, { path, ids: new Set(), inside, depth: position.depth });
    }
  }
}

function checked(workflow: unknown): Checker {
  const checker = new Checker(new WeakSet());
  checker.workflow(workflow, "", 0);
  return checker;
}

/** Every problem in a workflow's definition. */
export const checkWorkflow = (workflow: unknown): string[] => checked(workflow).problems;

/** A sentence for each step of a valid workflow that is bound to fail as it starts. */
export const warningsOf = (workflow: unknown): string[] => checked(workflow).warnings;

/** Every problem in what the `tools` selector of the step at `path` gave, and in the workflows that are among it. */
export function checkSelectedTools(step: AgentStep, tools: unknown, path: string, seen: WeakSet<object>): string[] {
  const problems = fieldProblems({ tools }, { tools: toolEntries });
  if (problems.length > 0) return problems;
  const conflict = agentKind.conflict?.({ ...step, tools } as AgentStep);
  if (conflict !== undefined) return [conflict];
  const checker = new Checker(seen);
  for (const workflow of workflowsIn(tools)) checker.workflow(workflow, path, 0);
  return checker.problems;
}

/** Every problem in a step that a `body` or a stage gave. `seen` spares a subworkflow a check for each item. */
export function checkItemStep(step: unknown, itemPath: string, ids: Set<string>, seen: WeakSet<object>): string[] {
  const checker = new Checker(seen);
  checker.step(step, { path: itemPath, ids, inside: "an item", depth: 0 });
  return checker.problems;
}

export const invalidWorkflow = (problems: string[]): RunError => problemsError("invalid_workflow", problems);
