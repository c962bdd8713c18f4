import type { WorkflowExecutionDescription } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import { internalWire, wire } from "../contracts/wire.js";
import { checkId } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { ignoreNotFound } from "./grpc-errors.js";

/** What Temporal itself knows of a run, with no worker's help. */
export type DescribedRun = WorkflowExecutionDescription;

export async function describeRun({ temporal, namespace }: ClientContext, runId: string): Promise<DescribedRun> {
  checkId("a run's id", runId);
  const run = await temporal.workflow.getHandle(runId).describe().catch(ignoreNotFound);
  if (run !== undefined) return run;
  throw new RunError(
    "unknown_run",
    `there is no run ${JSON.stringify(runId)} in the namespace ${JSON.stringify(namespace)}. ` +
      "`perdure list` shows the runs that there are.",
  );
}

export const isOpen = (run: DescribedRun): boolean => run.status.name === "RUNNING";

/** The id of a child's root, or `undefined` for a root. */
export function rootOf(run: DescribedRun): string | undefined {
  const root = run.memo?.[internalWire.rootMemo];
  return typeof root === "string" ? root : undefined;
}

/** The status that a root last wrote to its search attribute, where the namespace has that. */
export const recordedStatus = (run: DescribedRun): string | undefined =>
  run.typedSearchAttributes.get({ name: wire.statusAttribute, type: "KEYWORD" });

export function notPerdureRun(run: DescribedRun): RunError {
  const what = `${JSON.stringify(run.workflowId)} is a Temporal workflow of the type ${JSON.stringify(run.type)}`;
  return new RunError("unknown_run", `${what}, and no Perdure run`);
}
