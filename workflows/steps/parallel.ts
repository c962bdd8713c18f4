import { childPath } from "../../contracts/paths.js";
import type { ParallelStep } from "../../definition/kinds/parallel.js";
import { concurrently } from "../concurrently.js";
import { inside, type StepContext } from "../context.js";
import { runSteps } from "../run-steps.js";
import { Value } from "../value.js";

export async function runParallel(step: ParallelStep, ctx: StepContext): Promise<Value> {
  const branches = step.branches.map((branch) => ({
    ...branch,
    scope: ctx.scope.child(),
    output: Value.of(undefined),
  }));
  await concurrently(ctx.cancellation, ({ cancellation, spawn }) => {
    for (const [index, branch] of branches.entries()) {
      const path = childPath(ctx.path, branch.id);
      const here = inside(ctx, ["branches", index, "steps"], { path, scope: branch.scope, cancellation });
      spawn(
        runSteps(branch.steps, here).then((output) => {
          branch.output = output;
        }),
      );
    }
  });
  // In the order written, so that which branch ended first makes no difference.
  for (const { scope } of branches) for (const [key, value] of scope.own) ctx.scope.set(key, value);
  return Value.object(branches.map(({ id, output }) => [id, output]));
}
