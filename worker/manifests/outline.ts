import type { ManifestStep } from "../../contracts/manifests/manifest.js";
import type { Place } from "../../contracts/manifests/references.js";

/** A list of steps, and where it is written. A faulty manifest's lists may have holes. */
export interface PlacedList {
  steps: ManifestStep[];
  at: Place;
}

export interface PlacedStep {
  step: ManifestStep;
  at: Place;
  list: PlacedList;
}

export function listsAt(step: ManifestStep, at: Place): PlacedList[] {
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
