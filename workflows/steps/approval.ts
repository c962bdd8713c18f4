import { needsWho } from "../../contracts/approvers.js";
import type { Json } from "../../contracts/json.js";
import type { Encoded } from "../../contracts/values.js";
import { type ApprovalOutput, type ApprovalStep, failsOnRejection } from "../../definition/kinds/approval.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { read } from "../calls/stored-values.js";
import type { StepContext } from "../context.js";
import { evaluateField, evaluateValue, wrongResult } from "../evaluate.js";
import { noteRejection } from "../follow/stops.js";
import { askApproval, type Question, rejection } from "../gates/ask-approval.js";
import { fixedDeciders, selectDeciders } from "../gates/terms.js";
import { runSide } from "../run-steps.js";
import { STEP_KEY } from "../scope.js";
import { Value } from "../value.js";

/** What the step's frame keeps: the question while its gate is open, and then the decision, with the output as its value. */
interface Kept {
  asked?: { prompt: string; artifacts?: Encoded; value?: Encoded };
  decision?: Pick<ApprovalOutput, "approved" | "who" | "role" | "note">;
  side?: "onApprove" | "onReject";
}

async function questionOf(step: ApprovalStep, ctx: StepContext): Promise<Question> {
  const { valueSchema, timeoutMs } = step;
  const terms = { ...(fixedDeciders(step) ?? (await selectDeciders(ctx, step))), valueSchema, timeoutMs };
  const asked = ctx.frame?.recall<Kept>()?.asked;
  if (asked !== undefined) {
    const [artifacts, value] = [asked.artifacts, asked.value].map((encoded) => encoded && new Value(encoded));
    return { ...terms, prompt: asked.prompt, artifacts, value };
  }
  const prompt = await evaluateField(ctx, "prompt", step.prompt);
  if (typeof prompt !== "string") {
    throw wrongResult("prompt", "a string", prompt);
  }
  const artifacts = step.artifacts && (await evaluateValue(ctx, "artifacts", step.artifacts));
  const value = step.value && (await evaluateValue(ctx, "value", step.value));
  ctx.frame?.keep<Kept>({ asked: { prompt, artifacts: artifacts?.encoded, value: value?.encoded } });
  return { ...terms, prompt, artifacts, value };
}

/** `perdure retry` reuses a decision on the very same question, unless it is the rejection that failed the step. */
function decide(step: ApprovalStep, ctx: StepContext, question: Question): Promise<Value> {
  const { prompt, approvers = [], exclude, quorum, artifacts, value } = question;
  // A question without these has the identity that it had before they existed.
  const people = needsWho(question) ? [{ exclude: [...(exclude ?? [])], quorum: quorum ?? null }] : [];
  let reusable = true;
  const inputs = (): Json => [
    prompt,
    [...approvers],
    artifacts?.encoded.wire ?? null,
    value?.encoded.wire ?? null,
    ...people,
  ];
  return reuseOrRun(
    ctx,
    step,
    inputs,
    async () => {
      const { edit, ...decision } = await askApproval(ctx, question);
      reusable = decision.approved || !failsOnRejection(step);
      const output = Value.record({ ...decision, value: edit?.parsed ?? value });
      if (!reusable) noteRejection(ctx, inputs(), output);
      return output;
    },
    { shouldJournal: () => reusable },
  );
}

export async function runApproval(step: ApprovalStep, ctx: StepContext): Promise<Value> {
  const kept = ctx.frame?.recall<Kept>();
  const output = kept?.values?.[0] ?? (await decide(step, ctx, await questionOf(step, ctx)));
  // `onApprove` and `onReject` read the decision, so it is bound before they run.
  ctx.scope.set(STEP_KEY + step.id, output);

  const { approved, who, role, note } = kept?.decision ?? ((await read(ctx, output)) as ApprovalOutput);
  const decision = { approved, who, role, note };
  const side = approved ? "onApprove" : "onReject";
  const failing = !approved && failsOnRejection(step);
  ctx.frame?.keep<Kept>({ decision, side, unfitForRetry: failing, values: [output] });
  await runSide(step, ctx, side, approved ? "onReject" : "onApprove");
  const { planner } = ctx.execution;
  if (failing && planner?.endsAt(ctx.path, ctx.scope)) return planner.unknownWithin(step, ctx);
  if (failing) throw rejection(decision);
  return output;
}
