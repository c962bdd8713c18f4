import type { MapStep } from "../../definition/kinds/map.js";
import type { StepContext } from "../context.js";
import { runFanOut } from "../fan-out/run-fan-out.js";
import type { Value } from "../value.js";

export function runMap(step: MapStep, ctx: StepContext): Promise<Value> {
  return runFanOut(step, ctx, step.parallelism ?? 1);
}
