import { type ApprovalOutput, type ApprovalStep, failsOnRejection } from "../../definition/kinds/approval.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { read } from "../calls/stored-values.js";
import type { StepContext } from "../context.js";
import { evaluateField, evaluateValue, wrongResult } from "../evaluate.js";
import { askApproval, type Question, rejection } from "../gates/ask-approval.js";
import { runSide } from "../run-steps.js";
import { STEP_KEY } from "../scope.js";
import { Value } from "../value.js";

async function questionOf(step: ApprovalStep, ctx: StepContext): Promise<Question> {
  const prompt = await evaluateField(ctx, "prompt", step.prompt);
  if (typeof prompt !== "string") {
    throw wrongResult("prompt", "a string", prompt);
  }
  const artifacts = step.artifacts && (await evaluateValue(ctx, "artifacts", step.artifacts));
  const value = step.value && (await evaluateValue(ctx, "value", step.value));
  const { approvers, valueSchema, timeoutMs } = step;
  return { prompt, approvers, artifacts, value, valueSchema, timeoutMs };
}

/** `perdure retry` reuses a decision on the very same question, unless it is the rejection that failed the step. */
function decide(step: ApprovalStep, ctx: StepContext, question: Question): Promise<Value> {
  const { prompt, approvers = [], artifacts, value } = question;
  let reusable = true;
  return reuseOrRun(
    ctx,
    step,
    () => [prompt, [...approvers], artifacts?.encoded.wire ?? null, value?.encoded.wire ?? null],
    async () => {
      const { edit, ...decision } = await askApproval(ctx, question);
      reusable = decision.approved || !failsOnRejection(step);
      return Value.record({ ...decision, value: edit?.parsed ?? value });
    },
    { shouldJournal: () => reusable },
  );
}

export async function runApproval(step: ApprovalStep, ctx: StepContext): Promise<Value> {
  const output = await decide(step, ctx, await questionOf(step, ctx));
  // `onApprove` and `onReject` read the decision, so it is bound before they run.
  ctx.scope.set(STEP_KEY + step.id, output);

  const decision = (await read(ctx, output)) as ApprovalOutput;
  if (decision.approved) await runSide(step, ctx, "onApprove", "onReject");
  else await runSide(step, ctx, "onReject", "onApprove");
  if (!decision.approved && failsOnRejection(step)) throw rejection(decision);
  return output;
}
