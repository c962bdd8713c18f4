import { withoutIndexes } from "../../contracts/paths.js";

/** A step of a plan. The same step of many items or iterations is listed once, with a path such as `each[]/charge`. */
export interface PlannedStep {
  step: string;
  count: number;
  /** Why it is in this list, for the first of them. */
  why?: string;
}

/**
 * `repeats`: a finished step that mutates would run again. `restarts`: an agent would begin its open turn anew.
 * `fails`: a step would fail on the way back to an open gate, and the run would tolerate that.
 */
export type Risk = "repeats" | "restarts" | "fails" | "drops_compensation" | "voids_approval";

/** What the current code would do with what a run has done so far. */
export interface Plan {
  kept: PlannedStep[];
  /** They have run, and would run again. */
  again: PlannedStep[];
  /** They have not run, and would, before the run comes to where it waits. */
  added: PlannedStep[];
  /** They have run, and the code no longer comes to them. */
  lacking: PlannedStep[];
  gates: Record<"stay" | "change" | "go", PlannedStep[]>;
  /** An upgrade is refused unless each of these steps is accepted. */
  risks: (PlannedStep & { risk: Risk })[];
}

/** A step by its whole path. */
export type Listed = Omit<PlannedStep, "count">;

/** Counts the steps that differ only in their indexes as one. */
export function grouped<Step extends Listed & { risk?: Risk }>(steps: readonly Step[]): (Step & { count: number })[] {
  const groups = new Map<string, Step & { count: number }>();
  for (const each of steps) {
    const step = withoutIndexes(each.step);
    const key = `${each.risk} ${step}`;
    const first = groups.get(key) ?? { ...each, step, count: 0 };
    groups.set(key, { ...first, count: first.count + 1 });
  }
  return [...groups.values()];
}
