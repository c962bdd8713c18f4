import { RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { readRunOptions } from "../contracts/run-options.js";
import { listChoices } from "../contracts/text.js";
import type { Encoded } from "../contracts/values.js";
import { checkWorkflow, invalidWorkflow } from "../definition/check-workflow.js";
import { resolved, store } from "./calls/stored-values.js";
import { compensate } from "./compensation.js";
import type { RunContext } from "./context.js";
import { stopAt } from "./ended.js";
import type { Ending } from "./execution.js";
import { runBody } from "./run-body.js";
import { Value } from "./value.js";

export interface RootArguments {
  /** What the host must do before anything else. */
  prepare?(): Promise<void>;
  /** Gives the input, decoded. It may throw, as for any other wrong input. */
  input(): unknown;
  options: unknown;
  /** The ids to offer if the workflow is unknown. */
  known: Iterable<string>;
}

/** Runs a root to its end, which it leaves in `execution.ending`. Nothing that a user does makes it throw. */
export async function runRoot(ctx: RunContext, args: RootArguments): Promise<void> {
  const { execution } = ctx;
  let ending: Omit<Ending, "at">;
  try {
    const output = await runToOutput(ctx, args);
    const { budgetStop } = execution;
    ending =
      budgetStop === undefined
        ? { status: "succeeded", output }
        : { status: "failed", error: RunError.from(budgetStop), output };
  } catch (thrown) {
    const stop = execution.abortedBy ?? stopAt("", thrown);
    ending = RunError.is(stop) ? { status: "failed", error: stop } : { status: "cancelled" };
    await compensate(ctx, ctx.undo);
  }
  await execution.background.drained();
  await execution.router?.close();
  execution.ending = { ...ending, at: execution.host.now() };
}

async function runToOutput(ctx: RunContext, args: RootArguments): Promise<Encoded> {
  const { definition, run } = ctx.execution;
  await args.prepare?.();
  if (definition === undefined) {
    throw new RunError(
      "unknown_workflow",
      `no workflow has the id "${run.workflow}". Workflows: ${listChoices(args.known, 100)}.`,
    );
  }
  const problems = checkWorkflow(definition);
  if (problems.length > 0) throw invalidWorkflow(problems);
  run.options = { ...run.options, ...readRunOptions(args.options) };
  const { retryOf } = run.options;
  if (retryOf !== undefined) ctx.execution.metadata.retry_of = defined({ run_id: retryOf.runId, from: retryOf.from });
  ctx.scope.set("input", Value.of(args.input(), "input"));

  const output = await runBody(definition, ctx);
  // A result of modest size is given whole, even if parts of it were stored, so that any Temporal client can read it.
  const result = await (output.encoded.bytes > limits.resultBytes ? store(ctx, output) : resolved(ctx, output));
  ctx.cancellation.throwIfCancelled();
  return result;
}
