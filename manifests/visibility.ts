import type { FieldPath } from "../contracts/references.js";
import { END, type Manifest, type ManifestStep } from "./compile/manifest.js";
import { compensationIds, listsIn, routedSteps, successorsOf } from "./compile/routes.js";
import { type LocatedList, listsAt, locateSteps } from "./locate-steps.js";
import type { ProblemReport } from "./problems.js";

// A reference may read a step's output only if that step can have run by then. Since `next` can jump anywhere in a
// list, the order of the file does not tell. This file follows the routes of each list as a graph, and works out for
// each step which other steps some route runs before it.

/** What a reference can read at some point of a run. */
export interface Visibility {
  /** Whether some route runs this step before that point, in a scope that the point can read. */
  canRead(id: string): boolean;
  /** Whether the point is inside a map, where `$item` and `$index` exist. */
  inItem: boolean;
}

export interface StepVisibility {
  step: ManifestStep;
  at: FieldPath;
  visible: Visibility;
  /** What a loop's `while` can read, which includes the steps of its body. */
  afterBody: Visibility;
}

const widen = (visible: Visibility, ids: ReadonlySet<string>): Visibility => ({
  ...visible,
  canRead: (id) => ids.has(id) || visible.canRead(id),
});

/** Returns these ids and all that can be reached from them. */
function reachable(from: Iterable<string>, neighbours: (id: string) => Iterable<string>): Set<string> {
  const reached = new Set(from);
  for (const id of reached) for (const neighbour of neighbours(id)) reached.add(neighbour);
  return reached;
}

/** Returns what each step can read. Also reports steps that no route reaches, and lists that can never end. */
export function traceVisibility(
  manifest: Manifest,
  report: ProblemReport,
): { traced: StepVisibility[]; atEnd: Visibility } {
  const compensations = compensationIds(manifest.steps);
  const traced: StepVisibility[] = [];

  /** Returns the ids that can be read after a step: its own and those inside it, except inside a map. */
  const boundBy = (step: ManifestStep): string[] =>
    compensations.has(step.id) ? [] : [step.id, ...(step.kind === "map" ? [] : boundIn(step))];
  const boundIn = (step: ManifestStep): string[] => listsIn(step).flat(2).flatMap(boundBy);

  const enter = (step: ManifestStep, at: FieldPath, visible: Visibility): void => {
    const afterBody = widen(visible, new Set(boundIn(step)));
    traced.push({ step, at, visible, afterBody });
    const inside = step.kind === "loop" ? afterBody : { ...visible, inItem: visible.inItem || step.kind === "map" };
    for (const list of listsAt(step, at)) walk(list, inside);
  };

  const walk = (list: LocatedList, outer: Visibility, start?: string): void => {
    const routedList = routedSteps(list.steps, compensations);
    const ids = new Set([...routedList.map(({ step }) => step.id), END]);
    // A wrong name has been reported already. It is taken to lead anywhere, so that it causes no second error.
    const orAnywhere = (targets: string[]): string[] => (targets.every((id) => ids.has(id)) ? targets : [...ids]);
    const after = new Map(routedList.map((routed) => [routed.step.id, orAnywhere(successorsOf(routed))]));
    const reached = reachable(orAnywhere([start ?? routedList[0]?.step.id ?? END]), (id) => after.get(id) ?? []);
    // Duplicate ids have been reported too, and make the graph meaningless.
    const uniqueIds = after.size === routedList.length;
    if (uniqueIds && !reached.has(END)) report.error(list.at, `no route through these steps reaches ${END}`);

    const containers = new Map(routedList.flatMap(({ step }) => boundBy(step).map((id) => [id, step.id])));
    const followers = new Map<string, Set<string>>();
    const precedes = (earlier: string, later: string): boolean => {
      const found = followers.get(earlier) ?? reachable(after.get(earlier) ?? [], (id) => after.get(id) ?? []);
      followers.set(earlier, found);
      return found.has(later);
    };
    list.steps.forEach((step, index) => {
      if (compensations.has(step.id)) return;
      const at = [...list.at, index];
      if (uniqueIds && !reached.has(step.id))
        report.warn(at, `no route leads to the step "${step.id}", so it never runs`);
      const canRead = (id: string): boolean => {
        const container = containers.get(id);
        if (container === undefined) return outer.canRead(id);
        if (!uniqueIds || !reached.has(step.id)) return true;
        return (reached.has(container) && precedes(container, step.id)) || outer.canRead(id);
      };
      enter(step, at, { ...outer, canRead });
    });
  };

  const nothing: Visibility = { canRead: () => false, inItem: false };
  const top = { steps: manifest.steps, at: ["steps"] };
  walk(top, nothing, manifest.start);

  // A compensation reads what any step that it undoes could read, and that step's output.
  for (const { step, at } of locateSteps(top).filter(({ step }) => compensations.has(step.id))) {
    const undone = traced.filter((entry) => entry.step.compensation === step.id);
    const canRead = (id: string): boolean =>
      undone.some((entry) => entry.visible.canRead(id) || boundBy(entry.step).includes(id));
    if (undone.length > 0) enter(step, at, { canRead, inItem: undone.some(({ visible }) => visible.inItem) });
  }
  return { traced, atEnd: widen(nothing, new Set(manifest.steps.flatMap(boundBy))) };
}
