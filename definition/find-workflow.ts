import { kinds, type Step } from "./kinds/index.js";
import { DEEPEST_PROBE, probeStage } from "./probe-stage.js";
import { finallyOf, type Workflow } from "./workflow.js";

/** Returns the workflows that a step with `detach` starts, at any depth in these. */
function detachedBy(exported: readonly Workflow[]): Set<Workflow> {
  const detached = new Set<Workflow>();
  const seen = new Set<Workflow>();
  const visitWorkflow = (workflow: Workflow, depth: number): void => {
    if (seen.has(workflow)) return;
    seen.add(workflow);
    visitSteps([...workflow.steps, ...(finallyOf(workflow) ?? [])], depth);
  };
  const visitSteps = (steps: readonly (Step | undefined)[] = [], depth: number): void => {
    for (const step of steps) {
      const kind = step && kinds.get(step.kind);
      if (step === undefined || kind === undefined) continue;
      if (step.kind === "subworkflow" && step.detach) detached.add(step.workflow);
      for (const list of kind.lists(step)) visitSteps(list.steps, depth);
      for (const { workflow } of kind.workflows?.(step) ?? []) visitWorkflow(workflow, depth);
      visitSteps([...(step.catch?.steps ?? []), step.compensate], depth);
      try {
        if (depth < DEEPEST_PROBE) visitSteps(kind.stages?.(step).map(probeStage), depth + 1);
      } catch {
        // The body has used the placeholder item in place of a list of steps, or of a workflow.
      }
    }
  };
  for (const workflow of exported) visitWorkflow(workflow, 0);
  return detached;
}

/** Returns the workflow that a run with this id runs: one that the project exports, or else one that those detach. */
export function findWorkflow(exported: readonly Workflow[], id: string): Workflow | undefined {
  const hasId = (workflow: Workflow): boolean => String(workflow?.id).toWellFormed() === id;
  const found = exported.find(hasId);
  if (found !== undefined) return found;
  // One that a body makes anew at each call may hold the item, which a run of its own would not have.
  const again = detachedBy(exported);
  return [...detachedBy(exported)].find((workflow) => hasId(workflow) && again.has(workflow));
}
