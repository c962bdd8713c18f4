import { checkWorkflow, invalidWorkflow } from "../contracts/check-workflow.js";
import { RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { readRunOptions } from "../contracts/run-options.js";
import { listChoices } from "../contracts/text.js";
import type { Encoded } from "../contracts/values.js";
import { resolved, store } from "./calls/stored-values.js";
import { compensate } from "./compensation.js";
import { stopAt } from "./ended.js";
import type { Ending } from "./execution.js";
import type { Place } from "./place.js";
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
export async function runRoot(place: Place, args: RootArguments): Promise<void> {
  const { execution } = place;
  let ending: Omit<Ending, "at">;
  try {
    const output = await runToOutput(place, args);
    const { budgetStop } = execution;
    ending =
      budgetStop === undefined
        ? { status: "succeeded", output }
        : { status: "failed", error: RunError.from(budgetStop), output };
  } catch (thrown) {
    const stop = execution.abortedBy ?? stopAt("", thrown);
    ending = RunError.is(stop) ? { status: "failed", error: stop } : { status: "cancelled" };
    await compensate(place, place.undo);
  }
  await execution.background.drained();
  await execution.router?.close();
  execution.ending = { ...ending, at: execution.host.now() };
}

async function runToOutput(place: Place, args: RootArguments): Promise<Encoded> {
  const { definition, run } = place.execution;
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
  if (retryOf !== undefined) place.execution.metadata.retry_of = defined({ run_id: retryOf.runId, from: retryOf.from });
  place.scope.set("input", Value.of(args.input(), "input"));

  const output = await runBody(definition, place);
  // A result of modest size is given whole, even if parts of it were stored, so that any Temporal client can read it.
  const result = await (output.encoded.bytes > limits.resultBytes ? store(place, output) : resolved(place, output));
  place.cancellation.throwIfCancelled();
  return result;
}
