import { childPath } from "../../contracts/paths.js";
import type { ParallelStep } from "../../definition/kinds/parallel.js";
import { keepSessions } from "../agents/sessions.js";
import { movedOn } from "../checkpoints/frame.js";
import { concurrently } from "../concurrently.js";
import { inside, type StepContext } from "../context.js";
import { runSteps } from "../run-steps.js";
import { Value } from "../value.js";

export async function runParallel(step: ParallelStep, ctx: StepContext): Promise<Value> {
  const ids = step.branches.map(({ id }) => id);
  const kept = ctx.frame?.recall<{ ids: string[] }>();
  if (kept !== undefined && String(kept.ids) !== String(ids)) throw movedOn(`${ctx.path}/{${kept.ids}}`);
  const scopes = kept?.scopes ?? ids.map(() => ctx.scope.child());
  // A branch has an output once it has ended.
  const outputs = kept?.values ?? [];
  ctx.frame?.keep({ ids, scopes, values: outputs });
  const branches = concurrently(ctx, ({ cancellation, spawn }) => {
    for (const [index, branch] of step.branches.entries()) {
      if (outputs[index] !== undefined) continue;
      const frame = ctx.frame?.fork(branch.id);
      const path = childPath(ctx.path, branch.id);
      const here = inside(ctx, ["branches", branch.id, "steps"], { path, scope: scopes[index], cancellation, frame });
      spawn(
        runSteps(branch.steps, here).then((output) => {
          outputs[index] = output;
          ctx.frame?.leave(branch.id);
        }),
      );
    }
  });
  try {
    await branches;
  } catch (error) {
    for (const scope of scopes) keepSessions(scope, ctx);
    throw error;
  }
  // In the order written, so that which branch ended first makes no difference.
  for (const scope of scopes) for (const [key, value] of scope.own) ctx.scope.set(key, value);
  return Value.object(ids.map((id, index) => [id, outputs[index] as Value]));
}
