import type { FieldPath } from "../contracts/references.js";
import type { ManifestStep } from "./compile/manifest.js";

/** A list of steps, and where it is written. A faulty manifest's lists may have holes. */
export interface PlacedList {
  steps: ManifestStep[];
  at: FieldPath;
}

export interface PlacedStep {
  step: ManifestStep;
  at: FieldPath;
  list: PlacedList;
}

export function listsAt(step: ManifestStep, at: FieldPath): PlacedList[] {
  if (step.kind === "parallel") {
    return step.branches.flatMap(({ steps }, index) => ({ steps, at: [...at, "branches", index, "steps"] }));
  }
  return step.kind === "map" || step.kind === "loop" ? [{ steps: step.steps, at: [...at, "steps"] }] : [];
}

/** Every step of a list, at any depth, in the order of the file. */
export function outline(list: PlacedList): PlacedStep[] {
  return list.steps.flatMap((step, index) => {
    const at = [...list.at, index];
    return [{ step, at, list }, ...listsAt(step, at).flatMap(outline)];
  });
}
