import type { BranchStep } from "../../definition/kinds/branch.js";
import type { StepContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { runSide } from "../run-steps.js";
import type { Value } from "../value.js";

export async function runBranch(step: BranchStep, ctx: StepContext): Promise<Value> {
  const holds = await evaluate(ctx, "cond", step.cond);
  return holds ? runSide(step, ctx, "then", "otherwise") : runSide(step, ctx, "otherwise", "then");
}
