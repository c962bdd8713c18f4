import { toolInputs } from "../../contracts/journal.js";
import type { ToolStep } from "../../definition/kinds/tool.js";
import { routeOf } from "../../definition/tool-route.js";
import { mayCallTemporal } from "../calls/call-temporal.js";
import { callTool, needsApproval } from "../calls/call-tool.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import type { StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import type { Value } from "../value.js";

export async function runToolStep(step: ToolStep, ctx: StepContext): Promise<Value> {
  const input = await evaluateValue(ctx, "input", step.input, "input");
  const context = step.context && (await evaluateValue(ctx, "context", step.context, "input"));
  const call = { ...step, ...routeOf(step), input, context };
  return reuseOrRun(
    ctx,
    step,
    () => toolInputs(step.tool.id, input.encoded.wire, context?.encoded.wire),
    (keySeed) => callTool(ctx, { ...call, keySeed }),
    // `perdure retry` usually finds the call as an activity in history. It needs a journal entry if an approver may
    // have edited the input, or if the call may go to the team's own Temporal code.
    { version: step.tool.version, shouldJournal: () => needsApproval(call) || mayCallTemporal(call) },
  );
}
