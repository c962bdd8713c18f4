import type { FanOutStep, Step } from "../../contracts/steps.js";
import { evaluate } from "../evaluate.js";
import type { Call, Place } from "../place.js";

/** Calls a map's `body`, or one stage of a pipeline. What it gives has not been checked. */
export function produceStep(step: FanOutStep, place: Place, { scope, stage, prev }: Call): Promise<Step> {
  return evaluate({ ...place, scope }, step.kind === "map" ? "body" : `stages[${stage}]`, (b, read) => {
    // Copies, since the step's selectors may close over them, and could not be given copies later.
    const [item, index] = [read(scope.get("item"), "copy"), b.index as number];
    return step.kind === "map"
      ? step.body(item, index, b)
      : (step.stages[stage]?.(item, index, read(prev, "copy"), b) as Step);
  });
}
