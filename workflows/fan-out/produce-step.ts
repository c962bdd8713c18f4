import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { Step } from "../../definition/kinds/index.js";
import type { BodyCall, RunContext } from "../context.js";
import { evaluate } from "../evaluate.js";

/** Calls a map's `body`, or one stage of a pipeline. What it gives has not been checked. */
export function produceStep(step: FanOutStep, ctx: RunContext, { scope, stage, prev }: BodyCall): Promise<Step> {
  return evaluate({ ...ctx, scope }, step.kind === "map" ? "body" : `stages[${stage}]`, (b, read) => {
    // The arguments are copies, not frozen values: the step's selectors may keep them and change them later.
    const [item, index] = [read(scope.get("item"), "copy"), b.index as number];
    return step.kind === "map"
      ? step.body(item, index, b)
      : (step.stages[stage]?.(item, index, read(prev, "copy"), b) as Step);
  });
}
