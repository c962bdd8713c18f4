import type { BranchStep } from "../../contracts/steps.js";
import { evaluate } from "../evaluate.js";
import { inside, type StepPlace } from "../place.js";
import { runSteps, skipSteps } from "../run-steps.js";
import type { Value } from "../value.js";

export async function runBranch(step: BranchStep, place: StepPlace): Promise<Value> {
  const [taken, other] = (await evaluate(place, "cond", step.cond))
    ? (["then", "otherwise"] as const)
    : (["otherwise", "then"] as const);
  skipSteps(step[other], place, step[taken]);
  return runSteps(step[taken] ?? [], inside(place, [taken]));
}
