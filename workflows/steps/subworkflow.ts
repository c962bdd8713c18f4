import type { SubworkflowStep } from "../../definition/kinds/subworkflow.js";
import { packSites } from "../children/pack.js";
import { resultOf, runChild } from "../children/run-child.js";
import { inside, type StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import { FORKED } from "../journal.js";
import { Scope } from "../scope.js";
import type { Value } from "../value.js";

export async function runSubworkflow(step: SubworkflowStep, ctx: StepContext): Promise<Value> {
  const input =
    step.input === undefined
      ? (ctx.scope.get("input") as Value)
      : await evaluateValue(ctx, "input", step.input, "input");
  const { id } = step.workflow;
  const scope = new Scope(undefined, new Map([["input", input]]));
  const forked = ctx.scope.get(FORKED);
  if (forked !== undefined) scope.set(FORKED, forked);
  const site = await packSites(ctx, [inside(ctx, ["workflow"], { workflow: id, scope })]);
  const { outcome } = await runChild(ctx, { name: ctx.path, type: id, work: { type: "workflow" }, site });
  return resultOf(ctx, outcome);
}
