import type { TransformStep } from "../../contracts/steps.js";
import { evaluateValue } from "../evaluate.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

export function runTransform(step: TransformStep, place: StepPlace): Promise<Value> {
  return evaluateValue(place, "compute", step.compute);
}
