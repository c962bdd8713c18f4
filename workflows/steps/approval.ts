import { RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import type { ApprovalOutput, ApprovalStep } from "../../contracts/steps.js";
import { describeValue } from "../../contracts/text.js";
import { remembered } from "../calls/remembered.js";
import { read } from "../calls/stored-values.js";
import { evaluateField, evaluateValue } from "../evaluate.js";
import { askApproval, type Question, rejection } from "../gates/ask-approval.js";
import { inside, type StepPlace } from "../place.js";
import { runSteps, skipSteps } from "../run-steps.js";
import { STEP_KEY } from "../scope.js";
import { Value } from "../value.js";

async function questionOf(step: ApprovalStep, place: StepPlace): Promise<Question> {
  const prompt = await evaluateField(place, "prompt", step.prompt);
  if (typeof prompt !== "string") {
    throw new RunError("step_failed", `"prompt" must give a string, but gave ${describeValue(prompt)}`);
  }
  const artifacts = step.artifacts && (await evaluateValue(place, "artifacts", step.artifacts));
  const value = step.value && (await evaluateValue(place, "value", step.value));
  const { approvers, valueSchema, timeoutMs } = step;
  return { prompt, approvers, artifacts, value, valueSchema, timeoutMs };
}

const guardsWhatFollows = (step: ApprovalStep): boolean => step.onApprove === undefined && !step.continueOnReject;

/** A retry keeps a decision on the very same question, unless it is the rejection that failed the step. */
function decide(step: ApprovalStep, place: StepPlace, question: Question): Promise<Value> {
  const { prompt, approvers = [], artifacts, value } = question;
  let stands = true;
  return remembered(
    place,
    step,
    () => [prompt, [...approvers], artifacts?.encoded.wire ?? null, value?.encoded.wire ?? null],
    async () => {
      const { edit, ...decision } = await askApproval(place, question);
      stands = decision.approved || !guardsWhatFollows(step);
      const members = Object.entries(defined(decision)).map(([key, field]): [string, Value] => [key, Value.of(field)]);
      const bound = edit?.parsed ?? value;
      return Value.object(bound === undefined ? members : [...members, ["value", bound]]);
    },
    { needsNote: () => stands },
  );
}

export async function runApproval(step: ApprovalStep, place: StepPlace): Promise<Value> {
  const output = await decide(step, place, await questionOf(step, place));
  // The handlers read the decision, so it is bound before they run.
  place.scope.set(STEP_KEY + step.id, output);

  const decision = (await read(place, output)) as ApprovalOutput;
  const [taken, other] = decision.approved
    ? (["onApprove", "onReject"] as const)
    : (["onReject", "onApprove"] as const);
  skipSteps(step[other], place, step[taken]);
  await runSteps(step[taken] ?? [], inside(place, [taken]));
  if (!decision.approved && guardsWhatFollows(step)) throw rejection(decision);
  return output;
}
