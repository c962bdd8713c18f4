import type { WorkflowService } from "@temporalio/client";
import { optionalTsToMs } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { BUDGET_OWNER } from "../../contracts/agents/named-budget.js";
import { limiterWire } from "../../contracts/limiter.js";
import { semaphoreWire } from "../../contracts/semaphore.js";
import { digest } from "../../contracts/text.js";
import { type DeployRecord, readVersionMetadata, writeVersionMetadata } from "../../storage/version-metadata.js";
import { hasStatus, ifFound } from "../service-calls.js";

const VERSION_ATTRIBUTE = "TemporalWorkerDeploymentVersion";

type VersionSummary = temporal.api.deployment.v1.WorkerDeploymentInfo.IWorkerDeploymentVersionSummary;

const currentUntil = ({ currentSinceTime, lastDeactivationTime }: VersionSummary): number =>
  currentSinceTime ? Number.MAX_SAFE_INTEGER : (optionalTsToMs(lastDeactivationTime) ?? 0);

/** A task queue's Worker Deployment, in which each bundle is a version. */
export class Deployment {
  /** The deployment's name, which needs no escaping in a list query. */
  readonly name: string;

  constructor(
    private readonly service: WorkflowService,
    readonly namespace: string,
    readonly taskQueue: string,
  ) {
    const plain = taskQueue.replace(/[^\w-]|^_/g, "-").slice(0, 100);
    this.name = plain === taskQueue ? plain : `${plain}-${digest(taskQueue)}`;
  }

  /** The version to which the task queue itself sends new runs, which can lag a moment behind `setCurrent`. */
  async current(): Promise<string | undefined> {
    const { versioningInfo } = await this.service.describeTaskQueue({
      namespace: this.namespace,
      taskQueue: { name: this.taskQueue },
    });
    const current = versioningInfo?.currentDeploymentVersion;
    return (current?.deploymentName === this.name && current.buildId) || undefined;
  }

  /** Runs that start before a worker polls for the version wait for one. */
  async setCurrent(version: string): Promise<void> {
    await this.service.setWorkerDeploymentCurrentVersion({
      namespace: this.namespace,
      deploymentName: this.name,
      buildId: version,
      identity: "perdure",
      allowNoPollers: true,
      ignoreMissingTaskQueues: true,
    });
  }

  /** Returns the version that was last set as current, and all that the server remembers as current, the latest first. */
  async describe(): Promise<{ current?: string; deployed: string[] }> {
    const request = { namespace: this.namespace, deploymentName: this.name };
    const info = (await ifFound(this.service.describeWorkerDeployment(request)))?.workerDeploymentInfo;
    return {
      current: info?.routingConfig?.currentDeploymentVersion?.buildId || undefined,
      deployed: (info?.versionSummaries ?? [])
        .filter(({ firstActivationTime }) => firstActivationTime)
        .sort((a, b) => currentUntil(b) - currentUntil(a))
        .flatMap(({ deploymentVersion }) => deploymentVersion?.buildId ?? []),
    };
  }

  #version(buildId: string): { deploymentName: string; buildId: string } {
    return { deploymentName: this.name, buildId };
  }

  /** Gives the server a copy of a version's record, unless it has the same. */
  async publish(record: DeployRecord): Promise<void> {
    if (JSON.stringify(await this.published(record.version)) === JSON.stringify(record)) return;
    await ifFound(writeVersionMetadata(this.service, this.namespace, this.#version(record.version), record));
  }

  published(version: string): Promise<DeployRecord | undefined> {
    return readVersionMetadata(this.service, this.namespace, this.#version(version)).catch((error) =>
      hasStatus(error, "NOT_FOUND", "PERMISSION_DENIED", "UNIMPLEMENTED") ? undefined : Promise.reject(error),
    );
  }

  get #open(): string {
    return `ExecutionStatus = "Running" AND TemporalWorkerDeployment = "${this.name}"`;
  }

  #openOn(version: string): string {
    return `${this.#open} AND ${VERSION_ATTRIBUTE} = ${JSON.stringify(`${this.name}:${version}`)}`;
  }

  /** The versions on which a workflow is open. It takes a query for each, however many workflows there are. */
  async versionsInUse(): Promise<string[]> {
    const found: string[] = [];
    for (;;) {
      const others = found.map((version) => ` AND ${VERSION_ATTRIBUTE} != "${this.name}:${version}"`).join("");
      const { executions } = await this.service.listWorkflowExecutions({
        namespace: this.namespace,
        query: this.#open + others,
        pageSize: 1,
      });
      const data = executions[0]?.searchAttributes?.indexedFields?.[VERSION_ATTRIBUTE]?.data;
      const version = data && /:([\w-]+)"$/.exec(Buffer.from(data).toString())?.[1];
      if (!version || found.includes(version)) return found;
      found.push(version);
    }
  }

  /** Counts the open workflows on a version, children included. */
  async countOpen(version: string): Promise<number> {
    const query = this.#openOn(version);
    return Number((await this.service.countWorkflowExecutions({ namespace: this.namespace, query })).count);
  }

  /** Terminates the limiters, semaphores and budgets' owners that are pinned to a version. A request starts each on the current one. */
  async terminateLimiters(version: string): Promise<void> {
    const { service, namespace } = this;
    const types = `"${limiterWire.type}", "${semaphoreWire.type}", "${BUDGET_OWNER}"`;
    const query = `${this.#openOn(version)} AND WorkflowType IN (${types})`;
    for (const { execution } of (await service.listWorkflowExecutions({ namespace, query })).executions) {
      const reason = "its version belongs to another project, whose workers are gone";
      await ifFound(service.terminateWorkflowExecution({ namespace, workflowExecution: execution, reason }));
    }
  }

  /**
   * Deletes a version. Returns false if the server refuses, as it does for a few minutes after a worker's last poll.
   */
  async forget(version: string): Promise<boolean> {
    try {
      await this.service.deleteWorkerDeploymentVersion({
        namespace: this.namespace,
        deploymentVersion: this.#version(version),
        // The caller has checked that no run is open. The server checks only every few minutes, and an embedded one may
        // never run that long.
        skipDrainage: true,
        identity: "perdure",
      });
      return true;
    } catch (error) {
      if (hasStatus(error, "NOT_FOUND")) return true;
      if (hasStatus(error, "FAILED_PRECONDITION")) return false;
      throw error;
    }
  }
}
