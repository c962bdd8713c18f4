import type { FieldPath } from "../contracts/references.js";
import { END, type Manifest, type ManifestStep } from "./compile/manifest.js";
import { compensationIds, listsIn, routedSteps, successorsOf } from "./compile/routes.js";
import { listsAt, outline, type PlacedList } from "./outline.js";
import type { ProblemReport } from "./problems.js";

/** What a reference can read at some point of a run. */
export interface Sight {
  /** Whether some route runs this step before that point, in a scope that the point can read. */
  sees(id: string): boolean;
  inItem: boolean;
}

export interface StepSight {
  step: ManifestStep;
  at: FieldPath;
  sight: Sight;
  /** What a loop's `while` reads. */
  afterBody: Sight;
}

const widen = (sight: Sight, ids: ReadonlySet<string>): Sight => ({
  ...sight,
  sees: (id) => ids.has(id) || sight.sees(id),
});

/** All that can be reached from these ids, they included. */
function closure(from: Iterable<string>, neighbours: (id: string) => Iterable<string>): Set<string> {
  const reached = new Set(from);
  for (const id of reached) for (const neighbour of neighbours(id)) reached.add(neighbour);
  return reached;
}

/** Follows every route of a manifest, and reports the steps that none reaches and the lists that none ends. */
export function sightsOf(manifest: Manifest, report: ProblemReport): { sights: StepSight[]; atEnd: Sight } {
  const compensations = compensationIds(manifest.steps);
  const sights: StepSight[] = [];

  /** The ids that a step leaves bound: its own and those inside it, but not an item's. */
  const boundBy = (step: ManifestStep): string[] =>
    compensations.has(step.id) ? [] : [step.id, ...(step.kind === "map" ? [] : boundIn(step))];
  const boundIn = (step: ManifestStep): string[] => listsIn(step).flat(2).flatMap(boundBy);

  const enter = (step: ManifestStep, at: FieldPath, sight: Sight): void => {
    const afterBody = widen(sight, new Set(boundIn(step)));
    sights.push({ step, at, sight, afterBody });
    const inside = step.kind === "loop" ? afterBody : { ...sight, inItem: sight.inItem || step.kind === "map" };
    for (const list of listsAt(step, at)) walk(list, inside);
  };

  const walk = (list: PlacedList, outer: Sight, start?: string): void => {
    const stops = routedSteps(list.steps, compensations);
    const ids = new Set([...stops.map(({ step }) => step.id), END]);
    // A wrong name has been reported already. It is taken to lead anywhere, so that it causes no second error.
    const orAnywhere = (targets: string[]): string[] => (targets.every((id) => ids.has(id)) ? targets : [...ids]);
    const after = new Map(stops.map((stop) => [stop.step.id, orAnywhere(successorsOf(stop))]));
    const reached = closure(orAnywhere([start ?? stops[0]?.step.id ?? END]), (id) => after.get(id) ?? []);
    const distinct = after.size === stops.length;
    if (distinct && !reached.has(END)) report.error(list.at, `no route through these steps reaches ${END}`);

    const holders = new Map(stops.flatMap(({ step }) => boundBy(step).map((id) => [id, step.id])));
    const followers = new Map<string, Set<string>>();
    const precedes = (earlier: string, later: string): boolean => {
      const found = followers.get(earlier) ?? closure(after.get(earlier) ?? [], (id) => after.get(id) ?? []);
      followers.set(earlier, found);
      return found.has(later);
    };
    list.steps.forEach((step, index) => {
      if (compensations.has(step.id)) return;
      const at = [...list.at, index];
      if (distinct && !reached.has(step.id))
        report.warn(at, `no route leads to the step "${step.id}", so it never runs`);
      const sees = (id: string): boolean => {
        const holder = holders.get(id);
        if (holder === undefined) return outer.sees(id);
        return (
          !distinct || !reached.has(step.id) || (reached.has(holder) && precedes(holder, step.id)) || outer.sees(id)
        );
      };
      enter(step, at, { ...outer, sees });
    });
  };

  const nothing: Sight = { sees: () => false, inItem: false };
  const top = { steps: manifest.steps, at: ["steps"] };
  walk(top, nothing, manifest.start);

  // A compensation reads what any step that it undoes could read, and that step's output.
  for (const { step, at } of outline(top).filter(({ step }) => compensations.has(step.id))) {
    const undone = sights.filter((entry) => entry.step.compensation === step.id);
    const sees = (id: string): boolean =>
      undone.some((entry) => entry.sight.sees(id) || boundBy(entry.step).includes(id));
    if (undone.length > 0) enter(step, at, { sees, inItem: undone.some(({ sight }) => sight.inItem) });
  }
  return { sights, atEnd: widen(nothing, new Set(manifest.steps.flatMap(boundBy))) };
}
