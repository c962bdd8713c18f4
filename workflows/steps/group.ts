import type { GroupStep } from "../../definition/kinds/group.js";
import { inside, type StepContext } from "../context.js";
import { runSteps } from "../run-steps.js";
import type { Value } from "../value.js";

export function runGroup(step: GroupStep, ctx: StepContext): Promise<Value> {
  return runSteps(step.steps, inside(ctx, ["steps"]));
}
