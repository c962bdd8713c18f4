import type { FanOutStep, Step } from "../../contracts/steps.js";
import { evaluate } from "../evaluate.js";
import type { Call, Place } from "../place.js";

/** Calls a map's `body`, or one stage of a pipeline. What it gives has not been checked. */
export function produceStep(step: FanOutStep, place: Place, { scope, stage, prev }: Call): Promise<Step> {
  return evaluate({ ...place, scope }, step.kind === "map" ? "body" : `stages[${stage}]`, (b, read) =>
    step.kind === "map"
      ? step.body(b.item, b.index as number, b)
      : (step.stages[stage]?.(b.item, b.index as number, read(prev), b) as Step),
  );
}
