import { RunError } from "../../contracts/errors.js";
import { indexedPath } from "../../contracts/paths.js";
import type { LoopStep } from "../../definition/kinds/loop.js";
import { startAfresh } from "../agents/sessions.js";
import { runSequence, type Sequence } from "../children/segments.js";
import { inside, type RunContext, type StepContext } from "../context.js";
import { evaluate } from "../evaluate.js";
import { runSteps } from "../run-steps.js";
import type { Value } from "../value.js";

export function iterationSequence(step: LoopStep, ctx: RunContext, onLimit?: () => void): Sequence {
  return {
    type: "iterations",
    name: (iteration) => `${ctx.path}[${iteration}+]`,
    keyOf: (iteration) => iteration,
    positionOf: Number,
    async has(iteration) {
      // Here too, since a body may be empty.
      await ctx.execution.pacer.countStep();
      ctx.cancellation.throwIfCancelled();
      if (!(await evaluate(ctx, "while", (b) => step.while(b, iteration), iteration))) return false;
      const { planner } = ctx.execution;
      if (planner !== undefined && (await planner.endsLoop(ctx, iteration))) return false;
      if (iteration >= step.maxIterations) onLimit?.();
      return iteration < step.maxIterations;
    },
    run: (iteration) =>
      runSteps(
        step.body,
        inside(ctx, ["body"], {
          path: indexedPath(ctx.path, iteration),
          cacheScope: ctx.cacheScope === null ? null : `${ctx.cacheScope}/${iteration}`,
        }),
      ),
  };
}

export function runLoop(step: LoopStep, ctx: StepContext): Promise<Value> {
  const onLimit = (): void => {
    if (step.onLimit === "fail")
      throw new RunError("max_iterations", `"while" still holds after ${step.maxIterations} iterations`);
    ctx.record.fields.status_detail = "max_iterations";
  };
  if (!ctx.frame?.resumed) startAfresh(ctx, step.body);
  return runSequence(ctx, iterationSequence(step, ctx, onLimit));
}
