import type { StepBase } from "../step.js";
import type { Kind } from "./kind.js";
import { type ParallelStep, parallelKind } from "./parallel.js";

export interface RaceStep extends StepBase {
  kind: "race";
  branches: ParallelStep["branches"];
}

/** What a race binds: the id of the branch that ended first, and that branch's last output. */
export interface RaceOutput<Winner extends string = string, Output = unknown> {
  winner: Winner;
  output: Output;
}

const asParallel = (step: RaceStep): ParallelStep => ({ ...step, kind: "parallel" });

export const raceKind: Kind<RaceStep> = {
  rules: parallelKind.rules,
  conflict: (step) =>
    step.branches.length === 0 ? "it has no branch, so none could win" : parallelKind.conflict?.(asParallel(step)),
  lists: (step) => parallelKind.lists(asParallel(step)).map((list) => ({ ...list, races: true })),
  weight: (step, weigh) => 1 + parallelKind.weight(asParallel(step), weigh),
  shape: "container",
  label: () => "the first to end",
};
