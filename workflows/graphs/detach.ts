import { RunError } from "../../contracts/errors.js";
import { writeJournal } from "../../contracts/journal.js";
import { wireBytes } from "../../contracts/values.js";
import type { SubworkflowStep } from "../../definition/kinds/subworkflow.js";
import { runOperation } from "../calls/retrying.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { resolved } from "../calls/stored-values.js";
import { childId } from "../children/run-child.js";
import type { StepContext } from "../context.js";
import { Value } from "../value.js";
import { detachedRunOf, launch } from "./launch.js";

/**
 * Starts a subworkflow as a run of its own, and returns `{ runId }`.
 *
 * A run may be terminated between that start and the journal's note of it. So the id is noted first, and a retry that
 * finds only the id starts the run under that one, which the server refuses if it has had it before.
 */
export function detach(step: SubworkflowStep, ctx: StepContext, input: Value): Promise<Value> {
  const { execution } = ctx;
  const { journal, host } = execution;
  const { workflow } = step;
  const inputs = { workflow: workflow.id, input: input.encoded.wire };

  const start = async (): Promise<Value> => {
    if (!host.canLaunch(workflow)) {
      throw new RunError(
        "unknown_workflow",
        `a detached run finds its workflow by id, and "${workflow.id}" does not lead to this one. ` +
          "Define it outside any body, give it an id that no other has, and export it.",
      );
    }
    const noted = { ...ctx, path: `${ctx.path}/#id` };
    const earlier = journal.canReuse(ctx) ? (await journal.lookUp(noted, inputs)).entry : undefined;
    const runId = (earlier?.output.wire as string | undefined) ?? childId(ctx, ctx.path);
    const note = { step: noted.path, inputs, output: Value.of(runId).encoded };
    await runOperation(ctx, writeJournal, [note], { dispatch: "local", bytes: wireBytes(inputs) });

    const run = { ...detachedRunOf(execution, runId), workflow: workflow.id.toWellFormed(), reinvocations: undefined };
    const given = { run, start: { type: "workflow", input: await resolved(ctx, input) } } as const;
    const started = await launch(ctx, run.workflow, given, { workflow, once: earlier !== undefined });
    if (started || earlier !== undefined) return Value.record({ runId });
    throw new RunError(
      "run_exists",
      `the run "${runId}", which an earlier run with this id has detached, is still open`,
    );
  };
  return reuseOrRun(ctx, step, () => inputs, start, { mutates: true });
}
