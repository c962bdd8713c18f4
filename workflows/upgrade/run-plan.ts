import { RunError } from "../../contracts/errors.js";
import { parse } from "../../contracts/schema.js";
import type { PlanResult } from "../../contracts/upgrade.js";
import { read } from "../calls/stored-values.js";
import { compensate } from "../compensation.js";
import { rootContext } from "../context.js";
import { stopAt } from "../ended.js";
import { limitedSchema } from "../evaluate.js";
import type { RootExecution } from "../execution/root-execution.js";
import { runBody } from "../run-body.js";
import { checkedDefinition, type RootArguments, retryPosition, stepsFrom } from "../run-root.js";
import { PendingFinally } from "./pending-finally.js";
import type { Planner } from "./planner.js";

/** Walks a workflow over a journal, and returns what its {@link Planner} has found. It never throws. */
export async function runPlan(root: RootExecution, args: RootArguments): Promise<PlanResult> {
  const ctx = rootContext(root);
  let failure: PlanResult["failure"];
  try {
    const workflow = checkedDefinition(root, args.known);
    root.applyOptions(args.options);
    const input = await args.input();
    ctx.scope.set("input", input);
    const steps = stepsFrom(ctx, args.position ?? (await retryPosition(ctx)), args.upgraded);
    // From a checkpoint the run itself would not check its input again.
    if (steps.frame?.resumed) {
      const schema = limitedSchema(ctx, "inputSchema", workflow.inputSchema);
      await parse(schema, await read(ctx, input), "input", `workflow "${workflow.id}"`);
    }
    await new PendingFinally(ctx, false).takeBack();
    await runBody(workflow, steps);
    // This finds the pending compensations that the new code could not run.
    await compensate(ctx, [], [""]);
  } catch (thrown) {
    const stop = stopAt("", thrown);
    failure = RunError.is(stop) ? stop.toFailure() : { code: "interrupted", message: "the plan was cancelled" };
  }
  const findings = await (root.planner as Planner).pack(ctx);
  return { version: root.run.environment.bundleVersion, findings, failure };
}
