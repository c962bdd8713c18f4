import { checkItemStep, invalidWorkflow } from "../../definition/check-workflow.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import { storeIfLarge } from "../calls/stored-values.js";
import { resultOf, runChild } from "../children/run-child.js";
import { inside, type RunContext } from "../context.js";
import { runStep } from "../run-step.js";
import { nextOf } from "../run-steps.js";
import type { Value } from "../value.js";
import { produceFirst } from "./produce-step.js";

/** How far an item has come: its next stage, the output of the one before, and the ids that its steps have taken. */
export interface Progress {
  stage: number;
  prev?: Value;
  ids: Set<string>;
}

/**
 * Runs an item's stages, of which a map has one. `item` has the fan-out's address, and the item's path and scope. In a
 * workflow that would be slow to replay, the stages that are left go to a segment.
 */
export async function runStages(step: FanOutStep, item: RunContext, from: Progress): Promise<Value> {
  const { execution, path } = item;
  const { ids } = from;
  let { scope } = item;
  let { prev } = from;
  for (let { stage } = from; stage < (step.kind === "map" ? 1 : step.stages.length); stage++) {
    if (stage > from.stage && execution.host.computeFullness() >= 1) {
      const work = {
        type: "stages",
        from: stage,
        prev: await storeIfLarge(item, prev as Value),
        ids: [...ids],
      } as const;
      const plan = { name: `${path}+${stage}`, type: `${item.workflow}:segment`, work };
      const segment = await runChild({ ...item, scope }, plan);
      execution.records.adopt(segment);
      return resultOf(item, segment.outcome);
    }
    // The stage binds into a layer of its own, so that the call keeps the bindings that it was made with.
    const { call, produced } = await produceFirst(step, item, { scope, stage, prev });
    const problems = checkItemStep(produced, path, ids, execution.checked);
    if (problems.length > 0) throw invalidWorkflow(problems);
    scope = scope.child();
    const ctx = inside(item, [call], { scope });
    prev = await runStep(produced, ctx);
    if (produced["~next"] !== undefined) await nextOf(produced, ctx, 1);
  }
  return prev as Value;
}
