import type { BranchStep } from "../../definition/kinds/branch.js";
import type { StepContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { runSide } from "../run-steps.js";
import type { Value } from "../value.js";

export async function runBranch(step: BranchStep, ctx: StepContext): Promise<Value> {
  const side =
    ctx.frame?.recall<{ side: "then" | "otherwise" }>()?.side ??
    ((await evaluate(ctx, "cond", step.cond)) ? "then" : "otherwise");
  ctx.frame?.keep({ side });
  return runSide(step, ctx, side, side === "then" ? "otherwise" : "then");
}
