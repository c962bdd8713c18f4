import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { Step } from "../../definition/kinds/index.js";
import type { BodyCall, RunContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { withFixedClock } from "../fixed-clock.js";

/** Calls a map's `body`, or one stage of a pipeline. What it gives has not been checked. */
export function produceStep(step: FanOutStep, ctx: RunContext, call: BodyCall): Promise<Step> {
  const { scope, stage, prev, clock } = call;
  const here = { ...ctx, scope, address: { parent: ctx.address, hops: [call] } };
  return evaluate(here, step.kind === "map" ? "body" : `stages[${stage}]`, (b, read) => {
    // The arguments are copies, not frozen values: the step's selectors may keep them and change them later.
    const [item, index] = [read(scope.get("item"), "copy"), b.index as number];
    const produce = (): Step =>
      step.kind === "map"
        ? step.body(item, index, b)
        : (step.stages[stage]?.(item, index, read(prev, "copy"), b) as Step);
    return clock === undefined ? produce() : withFixedClock(clock, produce);
  });
}
