import type { WorkflowExecutionDescription, WorkflowHandle } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";
import { internalWire, wire } from "../contracts/wire.js";
import { checkId } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { ignoreNotFound } from "./grpc-errors.js";

/** What Temporal itself knows of a run, with no worker's help. */
export type DescribedRun = WorkflowExecutionDescription;

export async function describeRun(context: ClientContext, runId: string): Promise<DescribedRun> {
  const { temporal, namespace } = context;
  checkId("a run's id", runId);
  const run = await temporal.workflow.getHandle(runId).describe().catch(ignoreNotFound);
  // The history that was the latest when the server looked it up may have closed since.
  if (run?.status.name === "CONTINUED_AS_NEW") return describeRun(context, runId);
  if (run !== undefined) return run;
  throw new RunError(
    "unknown_run",
    `there is no run ${JSON.stringify(runId)} in the namespace ${JSON.stringify(namespace)}. ` +
      "`perdure list` shows the runs that there are.",
  );
}

/** Describes a run that is to be acted on as a whole. `done` completes "is … only with it". */
export async function describeRoot(context: ClientContext, runId: string, done: string): Promise<DescribedRun> {
  const run = await describeRun(context, runId);
  const root = rootOf(run);
  if (root === undefined) return run;
  const [part, whole] = [runId, root].map((id) => JSON.stringify(id));
  throw new RunError("input_invalid", `${part} is a part of the run ${whole}, and is ${done} only with it`);
}

/** The run may continue as new at any moment, so this handle names its chain of histories, and not the present one. */
export function chainOf({ temporal }: ClientContext, run: DescribedRun): WorkflowHandle {
  const firstExecutionRunId = run.raw.workflowExecutionInfo?.firstRunId || undefined;
  return temporal.workflow.getHandle(run.workflowId, undefined, { firstExecutionRunId });
}

export const isOpen = (run: DescribedRun): boolean => run.status.name === "RUNNING";

/** Whether this history goes on from a checkpoint. */
export const hasContinued = (run: DescribedRun): boolean => run.memo?.[internalWire.startedMemo] !== undefined;

/** When the run's first history started. */
export const startedAt = (run: DescribedRun): string =>
  String(run.memo?.[internalWire.startedMemo] ?? run.startTime.toISOString());

/** Temporal's run id of the run's first history, which tells the run from others that have had its id. */
export const firstHistoryOf = (run: DescribedRun): string => run.raw.workflowExecutionInfo?.firstRunId || run.runId;

/** The version that a workflow is pinned to, once a worker has taken it. */
export const versionOf = (run: DescribedRun): string | undefined =>
  run.raw.workflowExecutionInfo?.versioningInfo?.deploymentVersion?.buildId || undefined;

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
