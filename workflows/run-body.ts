import { RunError } from "../contracts/errors.js";
import { parse, type Schema } from "../contracts/schema.js";
import type { Workflow } from "../contracts/workflow.js";
import { read } from "./calls/stored-values.js";
import { concurrently } from "./concurrently.js";
import { Ended } from "./ended.js";
import { evaluate, evaluateValue } from "./evaluate.js";
import { inside, type Place } from "./place.js";
import { runSteps } from "./run-steps.js";
import { Value } from "./value.js";

/** Runs a workflow, a root or a nested one, whose input is bound in the place's scope. */
export async function runBody(workflow: Workflow, place: Place): Promise<Value> {
  const parsed = async (schema: Schema | undefined, value: Value, role: "input" | "output"): Promise<Value> =>
    schema === undefined
      ? value
      : Value.of(await parse(schema, await read(place, value), role, `workflow "${workflow.id}"`), role);

  place.scope.set("input", await parsed(workflow.inputSchema, place.scope.get("input") as Value, "input"));
  const output = await (workflow.timeoutMs === undefined
    ? runToEnd(workflow, place)
    : runTimed(workflow, place, workflow.timeoutMs));
  return parsed(workflow.outputSchema, output, "output");
}

async function runToEnd(workflow: Workflow, place: Place): Promise<Value> {
  try {
    const make = workflow["~steps"];
    const steps = make === undefined ? workflow.steps : await evaluate(place, "steps", make);
    const last = await runSteps(
      steps,
      inside(place, [make === undefined ? "steps" : "~steps"], { depth: place.depth }),
    );
    return workflow.output === undefined ? last : await evaluateValue(place, "output", workflow.output);
  } catch (stop) {
    if (!(stop instanceof Ended)) throw stop;
    if (RunError.is(stop.result)) throw stop.result;
    return stop.result;
  }
}

async function runTimed(workflow: Workflow, place: Place, timeoutMs: number): Promise<Value> {
  let output: Value | undefined;
  await concurrently(place.cancellation, async ({ cancellation, fail }) => {
    place.execution.host.sleep(timeoutMs, `${workflow.id}: timeout`, cancellation).then(
      () => fail(new RunError("timeout", `workflow "${workflow.id}" did not finish within ${timeoutMs} ms`)),
      () => {},
    );
    output = await runToEnd(workflow, { ...place, cancellation });
  });
  return output as Value;
}
