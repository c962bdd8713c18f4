import { callable, required } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import type { Step } from "./index.js";
import { type Kind, stepList } from "./kind.js";

export interface BranchStep extends StepBase {
  kind: "branch";
  cond: Selector;
  then: readonly Step[];
  otherwise?: readonly Step[];
}

export const branchKind: Kind<BranchStep> = {
  rules: { cond: required(callable), then: required(stepList), otherwise: stepList },
  lists: (step) => [
    { steps: step.then, label: "yes" },
    { steps: step.otherwise, label: "no" },
  ],
  weight: (step, weigh) => Math.max(weigh(step.then), weigh(step.otherwise)),
  shape: "choice",
  label: () => undefined,
};
