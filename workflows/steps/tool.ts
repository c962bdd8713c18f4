import { toolInputs } from "../../contracts/journal.js";
import type { ToolStep } from "../../contracts/steps.js";
import { mayCallTemporal } from "../calls/call-temporal.js";
import { callTool, needsApproval } from "../calls/call-tool.js";
import { remembered } from "../calls/remembered.js";
import { evaluateValue } from "../evaluate.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

export async function runToolStep(step: ToolStep, place: StepPlace): Promise<Value> {
  const input = await evaluateValue(place, "input", step.input, "input");
  const context = step.context && (await evaluateValue(place, "context", step.context, "input"));
  return remembered(
    place,
    step,
    () => toolInputs(step.tool.id, input.encoded.wire, context?.encoded.wire),
    (keySeed) => callTool(place, { ...step, input, context, keySeed }),
    // The call's activity is its entry in the journal, unless an approver may have given that another input.
    { version: step.tool.version, needsNote: () => needsApproval(step) || mayCallTemporal(step) },
  );
}
