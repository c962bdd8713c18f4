import type { SubworkflowStep } from "../../definition/kinds/subworkflow.js";
import { SHARE } from "../agents/tools/recursion.js";
import { packSites } from "../children/pack.js";
import type { Resumption } from "../children/protocol.js";
import { resultOf, runChild } from "../children/run-child.js";
import { type Hop, inside, type RunContext, type StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import { FORKED } from "../journal.js";
import { Scope } from "../scope.js";
import { HELD } from "../threads/held.js";
import type { Value } from "../value.js";

/** Returns the bindings with which a workflow starts. Of its caller's it has only some that no selector sees. */
export function scopeOfCall(caller: RunContext, input: Value): Scope {
  const scope = new Scope();
  scope.set("input", input);
  for (const key of [FORKED, HELD, SHARE]) {
    const value = caller.scope.get(key);
    if (value !== undefined) scope.set(key, value);
  }
  return scope;
}

export async function runSubworkflow(step: SubworkflowStep, ctx: StepContext): Promise<Value> {
  const call = { id: step.workflow.id, hops: ["workflow"] };
  const resume = ctx.frame?.recall<{ resume: Resumption }>()?.resume;
  // A subworkflow that has made way for a checkpoint brings its own bindings.
  if (resume !== undefined) return callWorkflow(ctx, { ...call, scope: new Scope(), resume });
  const input =
    step.input === undefined
      ? (ctx.scope.get("input") as Value)
      : await evaluateValue(ctx, "input", step.input, "input");
  return callWorkflow(ctx, { ...call, scope: scopeOfCall(ctx, input) });
}

/** Runs, in a child, the workflow that `hops` lead to from the step at `ctx`. */
export async function callWorkflow(
  ctx: RunContext,
  { id, hops, scope, resume }: { id: string; hops: readonly Hop[]; scope: Scope; resume?: Resumption },
): Promise<Value> {
  const site = await packSites(ctx, [inside(ctx, hops, { workflow: id, scope })]);
  for (;;) {
    const name = resume === undefined ? ctx.path : `${ctx.path}+${resume.part}`;
    const { outcome } = await runChild(ctx, { name, type: id, work: { type: "workflow", resume }, site });
    if (outcome.resume === undefined) return resultOf(ctx, outcome);
    resume = outcome.resume;
    ctx.frame?.keep({ resume, unfitForRetry: true });
    await ctx.execution.continuation.waitAt(ctx);
  }
}
