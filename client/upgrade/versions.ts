import type { ClientContext } from "../context.js";
import { type DescribedRun, versionOf } from "../describe-run.js";
import { findRoots } from "../find-roots.js";
import { refusal } from "./refusal.js";

/** A task queue reports a version only some time after a worker has first polled for it. Its deployment knows at once. */
async function currentVersion({ temporal, namespace }: ClientContext, run: DescribedRun): Promise<string | undefined> {
  const service = temporal.workflowService;
  const { versioningInfo } = await service.describeTaskQueue({ namespace, taskQueue: { name: run.taskQueue } });
  const routed = versioningInfo?.currentDeploymentVersion?.buildId;
  const deploymentName = run.raw.workflowExecutionInfo?.versioningInfo?.deploymentVersion?.deploymentName;
  if (routed || !deploymentName) return routed || undefined;
  const { workerDeploymentInfo } = await service.describeWorkerDeployment({ namespace, deploymentName });
  return workerDeploymentInfo?.routingConfig?.currentDeploymentVersion?.buildId || undefined;
}

/** Returns the version that an open run is on, and the one to which its task queue sends new runs. */
export async function versionsOf(context: ClientContext, run: DescribedRun): Promise<{ from: string; to: string }> {
  const [from, to] = [versionOf(run), await currentVersion(context, run)];
  if (!to)
    throw refusal(
      run.workflowId,
      "unversioned",
      "its task queue has no current version: versioning is off, or no worker has served it yet",
    );
  if (run.raw.workflowExecutionInfo?.versioningInfo?.versioningOverride) {
    const remedy = "Remove that with `temporal workflow update-options --versioning-override-behavior unspecified`.";
    throw refusal(run.workflowId, "unversioned", `it has an override of its version. ${remedy}`);
  }
  // A run that no worker has taken yet will start on the current version.
  return { from: from ?? to, to };
}

/** Returns the ids of the open runs whose version begins with `prefix`. */
export async function runsOnVersion(context: ClientContext, prefix: string): Promise<Set<string>> {
  const ids = new Set<string>();
  let cursor: string | undefined;
  do {
    const page = await findRoots(context, { where: ["ExecutionStatus = 'Running'"], pageSize: 1000, cursor });
    // The index has a version after its deployment's name.
    for (const { runId, version } of page.roots) if (version?.split(":").at(-1)?.startsWith(prefix)) ids.add(runId);
    cursor = page.cursor;
  } while (cursor !== undefined);
  return ids;
}
