import { RunError } from "../../contracts/errors.js";
import type { EndStep } from "../../contracts/steps.js";
import { Ended } from "../ended.js";
import { evaluateField, evaluateValue } from "../evaluate.js";
import type { StepPlace } from "../place.js";
import { Value } from "../value.js";

export async function runEnd({ output, error }: EndStep, place: StepPlace): Promise<never> {
  if (error === undefined)
    throw new Ended(output === undefined ? Value.of(undefined) : await evaluateValue(place, "output", output));
  const message = String(await evaluateField(place, "error.message", error.message));
  throw new Ended(new RunError(error.code, message, { step: place.path }));
}
