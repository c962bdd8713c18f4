import { END, type ManifestStep } from "./manifest.js";

/** The lists of steps directly inside a step. */
export function listsIn(step: ManifestStep): ManifestStep[][] {
  if (step.kind === "parallel") return step.branches.map((branch) => branch.steps);
  return step.kind === "map" || step.kind === "loop" ? [step.steps] : [];
}

/** These steps and all that they hold, at any depth. */
export function allSteps(steps: readonly ManifestStep[]): ManifestStep[] {
  return steps.flatMap((step) => [step, ...listsIn(step).flatMap(allSteps)]);
}

/** The ids of the steps that run only as compensation. */
export function compensationIds(steps: readonly ManifestStep[]): Set<string> {
  return new Set(allSteps(steps).flatMap((step) => step.compensation ?? []));
}

/** A step of a list, and where the run goes from it unless the step's own kind decides otherwise. */
export interface RoutedStep {
  step: ManifestStep;
  onward: string;
}

/** The steps of a list that run in their own right. One with no `next` leads to the one below it. */
export function routedSteps(list: readonly ManifestStep[], compensations: ReadonlySet<string>): RoutedStep[] {
  const steps = list.filter(({ id }) => !compensations.has(id));
  return steps.map((step, index) => ({ step, onward: namedSuccessor(step) ?? steps[index + 1]?.id ?? END }));
}

function namedSuccessor(step: ManifestStep): string | undefined {
  if (step.kind === "branch") return step.default ?? step.next;
  if (step.kind === "approval") return step.on_approve?.next ?? step.next;
  if (step.kind === "parallel") return step.next ?? step.branches.find(({ next }) => next !== undefined)?.next;
  return step.next;
}

/** Where the run goes when a gate's time runs out, or `undefined` if it fails. */
export function timeoutRoute({ step, onward }: RoutedStep): string | undefined {
  if (step.kind === "approval") {
    if (step.on_timeout === undefined || step.on_timeout === "reject") return step.on_reject?.next;
    return step.on_timeout === "cancel" ? undefined : step.on_timeout;
  }
  const choice = step.kind === "suspend" ? step.resume.on_timeout : undefined;
  return choice === "cancel" ? undefined : choice === "continue" ? onward : choice;
}

/** Every step that can run directly after this one, and `$end` if the list can end with it. */
export function successorsOf(stop: RoutedStep): string[] {
  const { step, onward } = stop;
  const others = [
    ...(step.kind === "branch" ? step.branches.map(({ next }) => next) : []),
    step.kind === "approval" ? step.on_reject?.next : undefined,
    timeoutRoute(stop),
  ];
  const exhaustive = step.kind === "branch" && step.branches.some(({ when }) => when === true || when === "true");
  return [...(exhaustive ? [] : [onward]), ...others.filter((id) => id !== undefined)];
}
