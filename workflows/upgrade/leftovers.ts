// The root keeps the gates and the claims that an upgrade has carried, until the new code asks for them. A step may end
// without asking, as when a new step before its gate fails, and then the root must let them go.
import { ITEM_RECORD } from "../../contracts/envelope.js";
import { aspectOf } from "../../contracts/follow.js";
import { rootContext } from "../context.js";
import type { Execution } from "../execution/execution.js";
import type { Observer } from "../execution/observer.js";
import type { LiveRecord } from "../execution/records.js";

/** Tells the root that the step or the item at `path` has ended. A child does so only if something was carried there. */
export function dropLeftovers(execution: Execution, path: string): void {
  const { follower, planner, background, isRoot } = execution;
  if (follower?.upgrade === undefined || planner !== undefined || !follower.mayHave(path)) return;
  const tell = (): void => execution.tellRoot({ type: "passed", path });
  if (isRoot) return tell();
  const lookup = follower.lookUp(rootContext(execution), { step: aspectOf(path, "carries"), inputs: null });
  background.add(lookup.then(({ entry }) => entry && tell(), tell));
}

export class Leftovers implements Observer {
  constructor(private readonly execution: Execution) {}

  recordChanged({ path, kind, endedAt, fields, error }: LiveRecord): void {
    // The fan-out itself tells of an item that has ended.
    if (kind === ITEM_RECORD) return;
    const { execution } = this;
    // A claim with no path is for the run's admission, which is over once any step has a record.
    if (execution.isRoot) execution.permits.dropCarried((step) => step === "");
    // Nothing was under way in a step whose output has been reused.
    if (endedAt !== undefined && (!fields.reused || error !== undefined)) dropLeftovers(execution, path);
  }
}
