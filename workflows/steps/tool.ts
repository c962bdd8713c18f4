import { toolInputs } from "../../contracts/journal.js";
import type { Encoded } from "../../contracts/values.js";
import type { ToolStep } from "../../definition/kinds/tool.js";
import { mutates } from "../../definition/tool.js";
import { routeOf } from "../../definition/tool-route.js";
import { callTool, mayNeedApproval, needsNote } from "../calls/call-tool.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import type { StepContext } from "../context.js";
import { evaluateValue } from "../evaluate.js";
import { Value } from "../value.js";

export async function runToolStep(step: ToolStep, ctx: StepContext): Promise<Value> {
  const { keySeed: run } = ctx.execution.run;
  const saved = ctx.frame?.recall<{ run: string; input: Encoded; context?: Encoded }>();
  // A retry that starts here has no open gate, and its selectors may have been mended.
  const kept = saved?.run === run ? saved : undefined;
  const input = kept ? new Value(kept.input) : await evaluateValue(ctx, "input", step.input, "input");
  const context = kept
    ? kept.context && new Value(kept.context)
    : step.context && (await evaluateValue(ctx, "context", step.context, "input"));
  const call = { ...step, ...routeOf(step), input, context };
  // A checkpoint may be taken while the call waits for approval.
  if (mayNeedApproval(call)) ctx.frame?.keep({ run, input: input.encoded, context: context?.encoded });
  return reuseOrRun(
    ctx,
    step,
    () => toolInputs(step.tool.id, input.encoded.wire, context?.encoded.wire),
    (keySeed) => callTool(ctx, { ...call, keySeed }),
    {
      version: step.tool.version,
      resumes: kept !== undefined,
      mutates: mutates(step.tool),
      shouldJournal: () => needsNote(call),
    },
  );
}
