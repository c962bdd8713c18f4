import { callable, integerFrom, oneOf, required } from "../../contracts/rules.js";
import type { Bindings, StepBase } from "../step.js";
import type { Step } from "./index.js";
import { type Kind, stepList } from "./kind.js";

export interface LoopStep extends StepBase {
  kind: "loop";
  /** Checked before each iteration. */
  while(b: Bindings, iteration: number): unknown;
  maxIterations: number;
  body: readonly Step[];
  /** What reaching `maxIterations` means. Default: `"stop"`, which is no failure. */
  onLimit?: "stop" | "fail";
}

export const loopKind: Kind<LoopStep> = {
  rules: {
    while: required(callable),
    maxIterations: required(integerFrom(0)),
    body: required(stepList),
    onLimit: oneOf("stop", "fail"),
  },
  lists: ({ body }) => [{ steps: body, label: "while", repeats: true }],
  weight: ({ maxIterations, body }, weigh) => Math.min(maxIterations, 10) * weigh(body),
  shape: "loop",
  label: ({ maxIterations }) => `at most ${maxIterations}`,
};
