import { RunError } from "../../contracts/errors.js";
import { indexedPath } from "../../contracts/paths.js";
import type { LoopStep } from "../../contracts/steps.js";
import { runSequence, type Sequence } from "../children/segments.js";
import { evaluate } from "../evaluate.js";
import { inside, type Place, type StepPlace } from "../place.js";
import { runSteps } from "../run-steps.js";
import type { Value } from "../value.js";

export function iterationSequence(step: LoopStep, place: Place, onLimit?: () => void): Sequence {
  return {
    type: "iterations",
    name: (iteration) => `${place.path}[${iteration}+]`,
    async has(iteration) {
      // Here too, since a body may be empty.
      await place.execution.pace();
      place.cancellation.throwIfCancelled();
      if (!(await evaluate(place, "while", (b) => step.while(b, iteration)))) return false;
      if (iteration >= step.maxIterations) onLimit?.();
      return iteration < step.maxIterations;
    },
    run: (iteration) =>
      runSteps(
        step.body,
        inside(place, ["body"], {
          path: indexedPath(place.path, iteration),
          marks: place.marks === null ? null : `${place.marks}/${iteration}`,
        }),
      ),
  };
}

export function runLoop(step: LoopStep, place: StepPlace): Promise<Value> {
  const onLimit = (): void => {
    if (step.onLimit === "fail")
      throw new RunError("max_iterations", `"while" still holds after ${step.maxIterations} iterations`);
    place.record.fields.status_detail = "max_iterations";
  };
  return runSequence(place, iterationSequence(step, place, onLimit));
}
