import type { BranchStep } from "../../definition/kinds/branch.js";
import { inside, type StepContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { runSteps, skipSteps } from "../run-steps.js";
import type { Value } from "../value.js";

export async function runBranch(step: BranchStep, ctx: StepContext): Promise<Value> {
  const [taken, other] = (await evaluate(ctx, "cond", step.cond))
    ? (["then", "otherwise"] as const)
    : (["otherwise", "then"] as const);
  skipSteps(step[other], ctx, step[taken]);
  return runSteps(step[taken] ?? [], inside(ctx, [taken]));
}
