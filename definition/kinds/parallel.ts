import { isRecord } from "../../contracts/json.js";
import { limits } from "../../contracts/limits.js";
import { listOf, name, object, required } from "../../contracts/rules.js";
import type { StepBase } from "../step.js";
import type { Step } from "./index.js";
import { type Kind, stepList } from "./kind.js";

export interface ParallelStep extends StepBase {
  kind: "parallel";
  branches: readonly { id: string; steps: readonly Step[] }[];
}

export const parallelKind: Kind<ParallelStep> = {
  rules: { branches: required(listOf(object({ id: required(name), steps: required(stepList) }))) },
  conflict: ({ branches: { length } }) =>
    length > limits.branches ? `it has ${length} branches, over the limit of ${limits.branches}. Use a map` : undefined,
  lists: ({ branches }) =>
    (Array.isArray(branches) ? branches : [])
      .filter(isRecord)
      .map(({ id, steps }) => ({ steps: steps as Step[], label: String(id), branch: String(id) })),
  weight: ({ branches }, weigh) => weigh(branches.flatMap(({ steps }) => steps)),
  shape: "container",
  label: () => undefined,
};
