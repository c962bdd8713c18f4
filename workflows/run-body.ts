import { RunError } from "../contracts/errors.js";
import { parse, type Schema } from "../contracts/schema.js";
import type { Workflow } from "../definition/workflow.js";
import { read } from "./calls/stored-values.js";
import { concurrently } from "./concurrently.js";
import { inside, type RunContext } from "./context.js";
import { Ended } from "./ended.js";
import { evaluate, evaluateValue, limitedSchema } from "./evaluate.js";
import { runSteps } from "./run-steps.js";
import { Value } from "./value.js";

/** Runs the steps of a root workflow or a subworkflow, under its schemas and its timeout. `ctx.scope` has its input. */
export async function runBody(workflow: Workflow, ctx: RunContext): Promise<Value> {
  const parsed = async (schema: Schema | undefined, value: Value, role: "input" | "output"): Promise<Value> =>
    schema === undefined
      ? value
      : Value.of(
          await parse(
            limitedSchema(ctx, `${role}Schema`, schema),
            await read(ctx, value),
            role,
            `workflow "${workflow.id}"`,
          ),
          role,
        );

  ctx.scope.set("input", await parsed(workflow.inputSchema, ctx.scope.get("input") as Value, "input"));
  const output = await (workflow.timeoutMs === undefined
    ? runToEnd(workflow, ctx)
    : runTimed(workflow, ctx, workflow.timeoutMs));
  return parsed(workflow.outputSchema, output, "output");
}

async function runToEnd(workflow: Workflow, ctx: RunContext): Promise<Value> {
  try {
    const make = workflow["~steps"];
    const steps = make === undefined ? workflow.steps : await evaluate(ctx, "steps", make);
    const last = await runSteps(steps, inside(ctx, [make === undefined ? "steps" : "~steps"], { depth: ctx.depth }));
    return workflow.output === undefined ? last : await evaluateValue(ctx, "output", workflow.output);
  } catch (stop) {
    if (!(stop instanceof Ended)) throw stop;
    if (RunError.is(stop.result)) throw stop.result;
    return stop.result;
  }
}

async function runTimed(workflow: Workflow, ctx: RunContext, timeoutMs: number): Promise<Value> {
  let output: Value | undefined;
  await concurrently(ctx.cancellation, async ({ cancellation, fail }) => {
    ctx.execution.setTimer(timeoutMs, `${workflow.id}: timeout`, cancellation, () =>
      fail(new RunError("timeout", `workflow "${workflow.id}" did not finish within ${timeoutMs} ms`)),
    );
    output = await runToEnd(workflow, { ...ctx, cancellation });
  });
  return output as Value;
}
