import { RunError } from "../contracts/errors.js";
import { parse, type Schema } from "../contracts/schema.js";
import type { Workflow } from "../definition/workflow.js";
import { admit, beganAt, hasTenancy } from "./admission.js";
import { read } from "./calls/stored-values.js";
import { concurrently } from "./concurrently.js";
import { inside, nonCancellable, type RunContext } from "./context.js";
import { Ended, isUnforeseen } from "./ended.js";
import { evaluate, evaluateValue, repeatableSchema } from "./evaluate.js";
import { runSteps } from "./run-steps.js";
import { unknownValue } from "./upgrade/unknown.js";
import { Value } from "./value.js";

/** Runs the steps of a root workflow or a subworkflow, under its schemas and its timeout. `ctx.scope` has its input. */
export async function runBody(workflow: Workflow, ctx: RunContext): Promise<Value> {
  const parsed = async (schema: Schema | undefined, value: Value, role: "input" | "output"): Promise<Value> =>
    schema === undefined
      ? value
      : Value.of(
          await parse(
            repeatableSchema(ctx, `${role}Schema`, schema),
            await read(ctx, value),
            role,
            `workflow "${workflow.id}"`,
          ),
          role,
        );

  if (!ctx.frame?.resumed)
    ctx.scope.set("input", await parsed(workflow.inputSchema, ctx.scope.get("input") as Value, "input"));
  const { execution } = ctx;
  const { isRoot, planner, follower, host } = execution;
  // An upgraded root has kept its own times.
  const began = follower?.upgrade && (planner || !isRoot) ? await follower.takeOver<number>(ctx, "began") : undefined;
  if (began !== undefined) execution.startedAt = began;
  if (planner !== undefined) {
    // A plan sets no timer, and the new code's `timeoutMs` may have run out already.
    if (began !== undefined && host.now() - began >= (workflow.timeoutMs ?? Infinity)) throw timedOut(workflow);
    return runToEnd(workflow, ctx)
      .then((output) => parsed(workflow.outputSchema, output, "output"))
      .catch(unknownIfUnforeseen);
  }
  if (isRoot && hasTenancy(workflow)) await admit(ctx, workflow);
  const output = await (workflow.timeoutMs === undefined
    ? runToEnd(workflow, ctx)
    : runTimed(workflow, ctx, workflow.timeoutMs));
  return parsed(workflow.outputSchema, output, "output");
}

const timedOut = ({ id, timeoutMs }: Workflow): RunError =>
  new RunError("timeout", `workflow "${id}" did not finish within ${timeoutMs} ms`);

function unknownIfUnforeseen(thrown: unknown): Value {
  if (isUnforeseen(thrown)) return unknownValue();
  throw thrown;
}

async function runToEnd(workflow: Workflow, ctx: RunContext): Promise<Value> {
  try {
    const make = workflow["~steps"];
    // Steps that a checkpoint found under way must be reached even if they are cancelled, so that they close.
    const steps =
      make === undefined
        ? workflow.steps
        : await evaluate(ctx.frame?.resumed ? nonCancellable(ctx) : ctx, "steps", make);
    const last = await runSteps(steps, inside(ctx, [make === undefined ? "steps" : "~steps"], { depth: ctx.depth }));
    return workflow.output === undefined ? last : await evaluateValue(ctx, "output", workflow.output);
  } catch (stop) {
    if (!(stop instanceof Ended)) throw stop;
    if (RunError.is(stop.result)) throw stop.result;
    return stop.result;
  }
}

async function runTimed(workflow: Workflow, ctx: RunContext, timeoutMs: number): Promise<Value> {
  const { execution } = ctx;
  const { host, follower, pause } = execution;
  const startedAt = beganAt(execution);
  const leftMs = ctx.frame?.resumed || follower?.upgrade ? Math.max(0, startedAt + timeoutMs - host.now()) : timeoutMs;
  let output: Value | undefined;
  await concurrently(ctx, async ({ cancellation, fail }) => {
    const timeOut = (): void => fail(timedOut(workflow));
    if (host.beforeCut !== undefined) void host.beforeCut({ ...ctx, cancellation }, { timeout: true }).then(timeOut);
    else
      execution.setTimer(leftMs, `${workflow.id}: timeout`, cancellation, () =>
        pause.unlessHeld(cancellation, timeOut),
      );
    output = await runToEnd(workflow, { ...ctx, cancellation });
  });
  return output as Value;
}
