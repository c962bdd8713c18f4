import type { PendingGate } from "../../contracts/gates.js";
import { type Rule, rule } from "../../contracts/rules.js";
import type { StepBase } from "../step.js";
import type { Workflow } from "../workflow.js";
import type { Step } from "./index.js";
import type { Stage } from "./pipeline.js";

/**
 * All that is known about a kind of step without running it. The checker, shard sizing and diagrams read this, and
 * have no list of kinds of their own. How a kind runs is in `workflows/steps/`.
 */
export interface Kind<S extends StepBase> {
  /** A rule for each field that the kind adds to those that every step has. */
  rules: Record<Exclude<keyof S, "kind" | keyof StepBase>, Rule>;
  /** Returns what is wrong between the fields of a step whose fields each pass their rule. */
  conflict?(step: S): string | undefined;
  /** Returns why a step that has no conflict is bound to fail as it starts. That stops no worker from loading it. */
  warning?(step: S): string | undefined;
  /** Returns the lists of steps that the step contains. The checker calls it on steps that break their rules too. */
  lists(step: S): InnerList[];
  /** Returns the workflows that the step may start. The checker calls it on steps that break their rules too. */
  workflows?(step: S): InnerWorkflow[];
  /** For a fan-out: returns the functions that make an item's steps. */
  stages?(step: S): readonly Stage[];
  /** The kinds of gate that may open at the step's own path. */
  gates?: readonly PendingGate["kind"][];
  /** The step makes steps inside itself as it runs, whose paths no definition tells. */
  makesSteps?: true;
  /** Estimates the history that the step leaves, counted in plain tool calls. `weigh` does so for a list. */
  weight(step: S, weigh: (steps?: readonly Step[]) => number): number;
  /** How a diagram draws the step. */
  shape: Shape;
  /** Returns what a diagram says beside the kind, such as a tool's id or a timeout. */
  label(step: S): string | undefined;
}

export type Shape = "call" | "value" | "choice" | "container" | "loop" | "gate" | "timer" | "child" | "end";

/** A list of steps inside a step. Unless they are branches, a step runs just one of its lists. */
export interface InnerList {
  steps?: readonly Step[];
  /** Written on the arrow that leads to the list in a diagram. */
  label?: string;
  /** The id of the branch that the list is. A branch has its own scope, and its own part of the path. */
  branch?: string;
  /** The branch is a race's. Only the first to end counts, so it may end the workflow. */
  races?: boolean;
  /** The list runs many times, and its paths have an index. */
  repeats?: boolean;
  /** The step fails once the list has run. */
  fails?: boolean;
}

export interface InnerWorkflow {
  workflow: Workflow;
  /** The paths of the workflow's steps follow directly on the path of the step that starts it. */
  direct?: boolean;
}

/** The weight of a step that leaves no event of its own, and only takes time. */
export const LIGHT = 0.1;

/** The weight of a step whose history cannot be told before it runs. */
export const HEAVY = 20;

export const stepList = rule("an array of steps", Array.isArray);
