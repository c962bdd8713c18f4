import type { MapStep } from "../../contracts/steps.js";
import { runFanOut } from "../fan-out/run-fan-out.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

export function runMap(step: MapStep, place: StepPlace): Promise<Value> {
  return runFanOut(step, place, step.parallelism ?? 1);
}
