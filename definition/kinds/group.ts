import { required } from "../../contracts/rules.js";
import type { StepBase } from "../step.js";
import type { Step } from "./index.js";
import { type Kind, stepList } from "./kind.js";

export interface GroupStep extends StepBase {
  kind: "group";
  steps: readonly Step[];
}

export const groupKind: Kind<GroupStep> = {
  rules: { steps: required(stepList) },
  lists: ({ steps }) => [{ steps }],
  weight: ({ steps }, weigh) => weigh(steps),
  shape: "container",
  label: () => undefined,
};
