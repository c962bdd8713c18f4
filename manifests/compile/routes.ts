import { END, type ManifestStep } from "./manifest.js";

/** Returns the lists of steps directly inside a step. */
export function listsIn(step: ManifestStep): ManifestStep[][] {
  if (step.kind === "parallel") return step.branches.map((branch) => branch.steps);
  return step.kind === "map" || step.kind === "loop" ? [step.steps] : [];
}

/** Returns these steps and all that they contain, at any depth. */
export function allSteps(steps: readonly ManifestStep[]): ManifestStep[] {
  return steps.flatMap((step) => [step, ...listsIn(step).flatMap(allSteps)]);
}

/** Returns the ids of the steps that run only as compensation. */
export function compensationIds(steps: readonly ManifestStep[]): Set<string> {
  return new Set(allSteps(steps).flatMap((step) => step.compensation ?? []));
}

export interface RoutedStep {
  step: ManifestStep;
  /** The id of the next step, or `$end`, unless a condition, a rejection or a timeout chooses another. */
  defaultNext: string;
}

/** Returns the steps of a list that are not compensations. One with no `next` leads to the one below it. */
export function routedSteps(list: readonly ManifestStep[], compensations: ReadonlySet<string>): RoutedStep[] {
  const steps = list.filter(({ id }) => !compensations.has(id));
  return steps.map((step, index) => ({ step, defaultNext: namedSuccessor(step) ?? steps[index + 1]?.id ?? END }));
}

/** Returns the step that the manifest names as this one's successor, if it names one. */
export function namedSuccessor(step: ManifestStep): string | undefined {
  if (step.kind === "branch") return step.default ?? step.next;
  if (step.kind === "approval") return step.on_approve?.next ?? step.next;
  if (step.kind === "parallel") return step.next ?? step.branches.find(({ next }) => next !== undefined)?.next;
  return step.next;
}

/** Returns where the run goes when a gate's time runs out, or `undefined` if it fails. */
export function timeoutRoute({ step, defaultNext }: RoutedStep): string | undefined {
  if (step.kind === "approval") {
    if (step.on_timeout === undefined || step.on_timeout === "reject") return step.on_reject?.next;
    return step.on_timeout === "cancel" ? undefined : step.on_timeout;
  }
  const choice = step.kind === "suspend" ? step.resume.on_timeout : undefined;
  return choice === "cancel" ? undefined : choice === "continue" ? defaultNext : choice;
}

/** Returns every step that can run directly after this one, and `$end` if the list can end with it. */
export function successorsOf(routed: RoutedStep): string[] {
  const { step, defaultNext } = routed;
  const others = [
    ...(step.kind === "branch" ? step.branches.map(({ next }) => next) : []),
    step.kind === "approval" ? step.on_reject?.next : undefined,
    timeoutRoute(routed),
  ];
  const exhaustive = step.kind === "branch" && step.branches.some(({ when }) => when === true || when === "true");
  return [...(exhaustive ? [] : [defaultNext]), ...others.filter((id) => id !== undefined)];
}
