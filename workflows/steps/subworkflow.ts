import type { SubworkflowStep } from "../../definition/kinds/subworkflow.js";
import { packSites } from "../children/pack.js";
import type { Resumption } from "../children/protocol.js";
import { resultOf, runChild } from "../children/run-child.js";
import { inside, type StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import { FORKED } from "../journal.js";
import { Scope } from "../scope.js";
import type { Value } from "../value.js";

export async function runSubworkflow(step: SubworkflowStep, ctx: StepContext): Promise<Value> {
  const { id } = step.workflow;
  let resume = ctx.frame?.recall<{ resume: Resumption }>()?.resume;
  // A subworkflow that has made way for a checkpoint brings its own bindings.
  const scope = new Scope();
  if (resume === undefined) {
    const input =
      step.input === undefined
        ? (ctx.scope.get("input") as Value)
        : await evaluateValue(ctx, "input", step.input, "input");
    scope.set("input", input);
    const forked = ctx.scope.get(FORKED);
    if (forked !== undefined) scope.set(FORKED, forked);
  }
  const site = await packSites(ctx, [inside(ctx, ["workflow"], { workflow: id, scope })]);
  for (;;) {
    const name = resume === undefined ? ctx.path : `${ctx.path}+${resume.part}`;
    const { outcome } = await runChild(ctx, { name, type: id, work: { type: "workflow", resume }, site });
    if (outcome.resume === undefined) return resultOf(ctx, outcome);
    resume = outcome.resume;
    ctx.frame?.keep({ resume, unfitForRetry: true });
    await ctx.execution.continuation.waitAt(ctx);
  }
}
