import { RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import type { ApprovalStep } from "../../contracts/steps.js";
import { describeValue } from "../../contracts/text.js";
import { evaluateField, evaluateValue } from "../evaluate.js";
import { askApproval, rejection } from "../gates/ask-approval.js";
import { inside, type StepPlace } from "../place.js";
import { runSteps, skipSteps } from "../run-steps.js";
import { STEP_KEY } from "../scope.js";
import { Value } from "../value.js";

export async function runApproval(step: ApprovalStep, place: StepPlace): Promise<Value> {
  const prompt = await evaluateField(place, "prompt", step.prompt);
  if (typeof prompt !== "string")
    throw new RunError("step_failed", `"prompt" must give a string, but gave ${describeValue(prompt)}`);
  const artifacts = step.artifacts && (await evaluateValue(place, "artifacts", step.artifacts));
  const shown = step.value && (await evaluateValue(place, "value", step.value));
  const { approvers, valueSchema, timeoutMs } = step;

  const verdict = await askApproval(place, { prompt, approvers, artifacts, value: shown, valueSchema, timeoutMs });
  const { edit, ...decision } = verdict;
  const value = edit?.parsed ?? shown;
  const members = Object.entries(defined(decision)).map(([key, field]): [string, Value] => [key, Value.of(field)]);
  const output = Value.object(value === undefined ? members : [...members, ["value", value]]);
  // The handlers read the decision, so it is bound before they run.
  place.scope.set(STEP_KEY + step.id, output);

  const [taken, other] = verdict.approved ? (["onApprove", "onReject"] as const) : (["onReject", "onApprove"] as const);
  skipSteps(step[other], place, step[taken]);
  await runSteps(step[taken] ?? [], inside(place, [taken]));
  if (verdict.approved || step.onApprove !== undefined || step.continueOnReject) return output;
  throw rejection(verdict);
}
