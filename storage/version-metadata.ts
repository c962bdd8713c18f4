// What a worker tells Temporal's server about the version that it deploys. It is there for those who cannot rely on
// storage: the workers of another project, a process whose volume is away, and the check of a stored bundle.
import type { WorkflowService } from "@temporalio/client";
import { defaultPayloadConverter } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";

const ENTRY = "perdure";

type Version = temporal.api.deployment.v1.IWorkerDeploymentVersion;

/** What is known of a version that has been current. It outlives the bundle, so that old code is still known as old. */
export interface DeployRecord {
  v: 1;
  version: string;
  deployedAt: string;
  workflows: string[];
  /** The tools that the deploying worker's drivers implemented. */
  tools: string[];
  perdureVersion: string;
  // The earliest records have none of the fields below, and are in storage alone.
  /** True until the version has been made current. */
  pending?: boolean;
  /** The whole hash of the bundle, of which the version is the start. */
  sha256?: string;
  /** The ids of the deploying worker's drivers. */
  drivers?: string[];
  /** The same in all the versions of one project. */
  project?: string;
  /** A hash of each path that the deploying worker was given. */
  sources?: string[];
  /** The name of the storage's folder, if it is one outside the home. */
  volume?: string;
}

export async function readVersionMetadata(
  service: WorkflowService,
  namespace: string,
  deploymentVersion: Version,
): Promise<DeployRecord | undefined> {
  const described = await service.describeWorkerDeploymentVersion({ namespace, deploymentVersion });
  const payload = described.workerDeploymentVersionInfo?.metadata?.entries?.[ENTRY];
  return payload && defaultPayloadConverter.fromPayload(payload);
}

export async function writeVersionMetadata(
  service: WorkflowService,
  namespace: string,
  deploymentVersion: Version,
  record: DeployRecord,
): Promise<void> {
  const upsertEntries = { [ENTRY]: defaultPayloadConverter.toPayload(record) };
  await service.updateWorkerDeploymentVersionMetadata({
    namespace,
    deploymentVersion,
    upsertEntries,
    identity: "perdure",
  });
}
