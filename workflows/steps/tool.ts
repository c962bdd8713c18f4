import type { ToolStep } from "../../contracts/steps.js";
import { callTool } from "../calls/call-tool.js";
import { remembered } from "../calls/remembered.js";
import { evaluateValue } from "../evaluate.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

export async function runToolStep(step: ToolStep, place: StepPlace): Promise<Value> {
  const input = await evaluateValue(place, "input", step.input, "input");
  const context = step.context && (await evaluateValue(place, "context", step.context, "input"));
  const { id, version = null } = step.tool;
  return remembered(
    place,
    step,
    () => ({ tool: id, version, input: input.encoded.wire, context: context?.encoded.wire ?? null }),
    () => callTool(place, { ...step, input, context }),
  );
}
