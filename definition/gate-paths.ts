// An answer that comes before its gate is held, so one with a misspelt path would be held for ever. This tells from a
// definition alone at which paths a gate may open. Where the steps are made as the run goes, as in a fan-out's items,
// an agent's tool calls and a graph's tasks, any path may.
import type { Answer } from "../contracts/gates.js";
import { isRecord } from "../contracts/json.js";
import { childPath } from "../contracts/paths.js";
import { clip, listChoices } from "../contracts/text.js";
import { kinds, type Step } from "./kinds/index.js";
import { FINALLY, finallyOf, type Workflow } from "./workflow.js";

/** A set of paths: as a message shows it, such as `poll[n]/review`, and as the source of a regular expression. */
interface Paths {
  shown: string;
  pattern: string;
}

interface GatePaths {
  shown: string;
  matcher: RegExp;
  /** The kinds of gate that may open there. Default: any. */
  gates?: readonly Answer["kind"][];
  /** The step is there to be a gate, where another opens one only at times. */
  isGate?: boolean;
}

/** Workflows that start each other have paths without end. Past this many, any path within one is taken to exist. */
const MAX_WORKFLOWS = 200;

const within = ({ shown, pattern }: Paths, id: string): Paths => ({
  shown: childPath(shown, id),
  pattern: `${pattern}${shown === "" ? "" : "/"}${childPath("", id).replace(/[^\w]/g, "\\$&")}`,
});

const indexed = ({ shown, pattern }: Paths): Paths => ({ shown: `${shown}[n]`, pattern: `${pattern}\\[\\d+\\]` });

const anyWithin = ({ shown, pattern }: Paths): Paths => ({ shown: `${shown}/…`, pattern: `${pattern}/.+` });

/** A run may be answered before its definition has been checked, so this passes over whatever is no step. */
class GateFinder {
  readonly found: GatePaths[] = [];
  private readonly enclosing = new Set<Workflow>();
  private workflows = 0;

  workflow(workflow: Workflow, container: Paths): void {
    if (this.enclosing.has(workflow) || ++this.workflows > MAX_WORKFLOWS) return this.add(anyWithin(container));
    this.enclosing.add(workflow);
    this.list(workflow?.steps, container);
    this.list(finallyOf(workflow), within(container, FINALLY));
    this.enclosing.delete(workflow);
  }

  private list(given: readonly (Step | undefined)[] | undefined, container: Paths): void {
    const steps = (Array.isArray(given) ? given : []).filter((step): step is Step => isRecord(step));
    // A manifest's route may come back to a step, whose path then has the number of the visit.
    const visit = steps.some((step) => step["~next"]) ? "(?:~\\d+)?" : "";
    for (const step of steps) {
      const { shown, pattern } = within(container, String(step.id));
      this.step(step, { shown, pattern: pattern + visit });
    }
  }

  private step(step: Step, path: Paths): void {
    const kind = kinds.get(step.kind);
    if (kind === undefined) return;
    if (kind.gates) this.add(path, { gates: kind.gates, isGate: kind.shape === "gate" });
    if (kind.makesSteps) this.add(anyWithin(path));
    if (kind.stages) this.add(anyWithin(indexed(path)));
    for (const { steps, branch, repeats } of kind.lists(step))
      this.list(steps, repeats ? indexed(path) : branch === undefined ? path : within(path, branch));
    for (const { workflow, direct } of kind.workflows?.(step) ?? []) if (direct) this.workflow(workflow, path);
    this.list(step.catch?.steps, path);
    this.list([step.compensate], path);
  }

  private add({ shown, pattern }: Paths, fields?: Pick<GatePaths, "gates" | "isGate">): void {
    this.found.push({ shown, matcher: new RegExp(`^${pattern}$`, "s"), ...fields });
  }
}

const known = new WeakMap<Workflow, GatePaths[]>();

function gatePathsOf(workflow: Workflow): GatePaths[] {
  let found = known.get(workflow);
  if (found === undefined) {
    const finder = new GateFinder();
    finder.workflow(workflow, { shown: "", pattern: "" });
    found = finder.found.sort((a, b) => Number(b.isGate ?? false) - Number(a.isGate ?? false));
    known.set(workflow, found);
  }
  return found;
}

/** Says why no gate of this kind can ever open at `path` in a run of `workflow`. Returns `undefined` if one may. */
export function gatePathProblem(workflow: Workflow, kind: Answer["kind"], path: string): string | undefined {
  if (workflow["~steps"] !== undefined) return undefined;
  const possible = gatePathsOf(workflow).filter(({ gates }) => gates?.includes(kind) ?? true);
  if (possible.some(({ matcher }) => matcher.test(path))) return undefined;
  const answer = kind === "approval" ? "a decision" : "an event";
  const choices = listChoices(new Set(possible.map(({ shown }) => shown)));
  return `the workflow has no step ${JSON.stringify(clip(path, 200))} that takes ${answer}. Steps that may: ${choices}`;
}
