import type { PipelineStep } from "../../contracts/steps.js";
import { runFanOut } from "../fan-out/run-fan-out.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

/** An item keeps its slot through all the stages, so no stage waits for another item. */
export function runPipeline(step: PipelineStep, place: StepPlace): Promise<Value> {
  return runFanOut(step, place, step.concurrency ?? 0);
}
