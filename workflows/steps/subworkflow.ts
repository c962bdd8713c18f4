import { Cancelled } from "../../contracts/errors.js";
import type { SubworkflowStep } from "../../definition/kinds/subworkflow.js";
import { SHARE } from "../agents/tools/recursion.js";
import { packSites } from "../children/pack.js";
import type { ChildResult, Resumption } from "../children/protocol.js";
import { resultOf, runChild } from "../children/run-child.js";
import { type Hop, inside, nonCancellable, type RunContext, type StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import { detach } from "../graphs/detach.js";
import { FORKED, WAITS_AGAIN } from "../journal.js";
import { KEY_SEED, Scope } from "../scope.js";
import { HELD } from "../threads/held.js";
import type { Value } from "../value.js";

/** Returns the bindings with which a workflow starts. Of its caller's it has only some that no selector sees. */
export function scopeOfCall(caller: RunContext, input: Value): Scope {
  const scope = new Scope();
  scope.set("input", input);
  for (const key of [FORKED, HELD, KEY_SEED, SHARE, WAITS_AGAIN]) {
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
  return step.detach ? detach(step, ctx, input) : callWorkflow(ctx, { ...call, scope: scopeOfCall(ctx, input) });
}

/** Runs, in a child, the workflow that `hops` lead to from the step at `ctx`. */
export async function callWorkflow(
  ctx: RunContext,
  { id, hops, scope, resume }: { id: string; hops: readonly Hop[]; scope: Scope; resume?: Resumption },
): Promise<Value> {
  const site = await packSites(ctx, [inside(ctx, hops, { workflow: id, scope })]);
  const runPart = (here: RunContext, resume?: Resumption): Promise<ChildResult> => {
    const name = resume === undefined ? ctx.path : `${ctx.path}+${resume.part}`;
    return runChild(here, { name, type: id, work: { type: "workflow", resume }, site });
  };
  for (let madeWay = false; ; madeWay = true) {
    let result: ChildResult;
    try {
      if (madeWay) await ctx.execution.continuation.waitAt(ctx);
      result = await runPart(ctx, resume);
    } catch (thrown) {
      if (!(Cancelled.is(thrown) && resume?.mustClose)) throw thrown;
      result = await runPart({ ...nonCancellable(ctx), frame: undefined }, { ...resume, cancelled: true });
    }
    if (result.outcome.resume === undefined) return resultOf(ctx, result.outcome);
    resume = result.outcome.resume;
    ctx.frame?.keep({ resume, unfitForRetry: true });
  }
}
