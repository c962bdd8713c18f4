import type { GroupStep } from "../../contracts/steps.js";
import { inside, type StepPlace } from "../place.js";
import { runSteps } from "../run-steps.js";
import type { Value } from "../value.js";

export function runGroup(step: GroupStep, place: StepPlace): Promise<Value> {
  return runSteps(step.steps, inside(place, ["steps"]));
}
