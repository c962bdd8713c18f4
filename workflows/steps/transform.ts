import type { TransformStep } from "../../definition/kinds/transform.js";
import type { StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import type { Value } from "../value.js";

export function runTransform(step: TransformStep, ctx: StepContext): Promise<Value> {
  return evaluateValue(ctx, "compute", step.compute);
}
