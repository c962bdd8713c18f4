import type { PipelineStep } from "../../definition/kinds/pipeline.js";
import type { StepContext } from "../context.js";
import { runFanOut } from "../fan-out/run-fan-out.js";
import type { Value } from "../value.js";

/** An item keeps its slot through all the stages, so no stage waits for another item. */
export function runPipeline(step: PipelineStep, ctx: StepContext): Promise<Value> {
  return runFanOut(step, ctx, step.concurrency ?? 0);
}
