import { RunError } from "../../contracts/errors.js";
import type { EndStep } from "../../definition/kinds/end.js";
import type { StepContext } from "../context.js";
import { Ended } from "../ended.js";
import { evaluateField, evaluateValue } from "../evaluate.js";
import { Value } from "../value.js";

export async function runEnd({ output, error }: EndStep, ctx: StepContext): Promise<never> {
  if (error === undefined)
    throw new Ended(output === undefined ? Value.of(undefined) : await evaluateValue(ctx, "output", output));
  const message = String(await evaluateField(ctx, "error.message", error.message));
  throw new Ended(new RunError(error.code, message, { step: ctx.path }));
}
