import type { FieldPath } from "../contracts/references.js";
import type { ManifestStep } from "./compile/manifest.js";

/** A list of steps, and where it is written. A faulty manifest's lists may have holes. */
export interface LocatedList {
  steps: ManifestStep[];
  at: FieldPath;
}

export interface LocatedStep {
  step: ManifestStep;
  at: FieldPath;
  list: LocatedList;
}

export function listsAt(step: ManifestStep, at: FieldPath): LocatedList[] {
  if (step.kind === "parallel") {
    return step.branches.flatMap(({ steps }, index) => ({ steps, at: [...at, "branches", index, "steps"] }));
  }
  return step.kind === "map" || step.kind === "loop" ? [{ steps: step.steps, at: [...at, "steps"] }] : [];
}

/** Returns every step of a list, at any depth, in the order of the file. */
export function locateSteps(list: LocatedList): LocatedStep[] {
  return list.steps.flatMap((step, index) => {
    const at = [...list.at, index];
    return [{ step, at, list }, ...listsAt(step, at).flatMap(locateSteps)];
  });
}
