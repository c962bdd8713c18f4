import { childPath } from "../../contracts/paths.js";
import type { ParallelStep } from "../../contracts/steps.js";
import { concurrently } from "../concurrently.js";
import { inside, type StepPlace } from "../place.js";
import { runSteps } from "../run-steps.js";
import { Value } from "../value.js";

export async function runParallel(step: ParallelStep, place: StepPlace): Promise<Value> {
  const branches = step.branches.map((branch) => ({
    ...branch,
    scope: place.scope.child(),
    output: Value.of(undefined),
  }));
  await concurrently(place.cancellation, ({ cancellation, spawn }) => {
    for (const [index, branch] of branches.entries()) {
      const path = childPath(place.path, branch.id);
      const here = inside(place, ["branches", index, "steps"], { path, scope: branch.scope, cancellation });
      spawn(
        runSteps(branch.steps, here).then((output) => {
          branch.output = output;
        }),
      );
    }
  });
  // In the order written, so that which branch ended first makes no difference.
  for (const { scope } of branches) for (const [key, value] of scope.own) place.scope.set(key, value);
  return Value.object(branches.map(({ id, output }) => [id, output]));
}
