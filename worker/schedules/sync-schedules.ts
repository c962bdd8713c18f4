import { ScheduleAlreadyRunning, ScheduleClient, ScheduleNotFoundError } from "@temporalio/client";
import type { DataConverter } from "@temporalio/common";
import type { Logger } from "@temporalio/worker";
import { messageOf } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { missesClockChanges, normalizeTiming, scheduleMemos, specOf, timingOf } from "../../contracts/schedules.js";
import { encodeValue } from "../../contracts/values.js";
import type { ManifestSchedule } from "../../manifests/link-manifests.js";
import type { Storage } from "../../storage/storage.js";
import type { ServerConnection } from "../connect.js";
import { BundleStore } from "../deploys/bundle-store.js";
import { Deployment } from "../deploys/deployment.js";
import { Projects } from "../deploys/projects.js";
import { hasStatus, pages } from "../service-calls.js";
import { idPrefix, pairTriggers, type Trigger } from "./pair-triggers.js";

interface SyncOptions extends Pick<ServerConnection, "connection" | "namespace"> {
  taskQueue: string;
  /** The version of the worker's code. Absent without versioning, when every worker's code is current. */
  version?: { buildId: string };
  storage: Storage;
  dataConverter: DataConverter;
  logger: Logger;
}

/** The schedules that workers have made for one task queue's manifests. It touches no other. */
class TriggerSchedules {
  /** The ids of those that were read, and must be written again even if their trigger is the same. */
  readonly outdated = new Set<string>();
  private readonly client: ScheduleClient;

  constructor(private readonly options: SyncOptions) {
    const { connection, namespace, dataConverter } = options;
    this.client = new ScheduleClient({ connection, namespace, dataConverter });
  }

  /** Reads the schedules. It avoids the SDK's `list`, which decodes the memo of every schedule in the namespace. */
  async read(): Promise<Map<string, Trigger>> {
    const { namespace, taskQueue } = this.options;
    const found = new Map<string, Trigger>();
    const service = this.client.workflowService;
    for await (const page of pages((nextPageToken) => service.listSchedules({ namespace, nextPageToken }))) {
      for (const { scheduleId: id, memo } of page.schedules) {
        if (!id?.startsWith(idPrefix(taskQueue)) || !memo?.fields?.[scheduleMemos.manifest]) continue;
        const trigger = await this.describe(id);
        if (trigger !== undefined) found.set(id, trigger);
      }
    }
    return found;
  }

  private async describe(id: string): Promise<Trigger | undefined> {
    const found = await this.client.getHandle(id).describe().catch(unlessGone);
    if (!found?.memo?.[scheduleMemos.manifest] || found.action.taskQueue !== this.options.taskQueue) return undefined;
    if (missesClockChanges(found.raw.schedule?.spec)) this.outdated.add(id);
    const { workflowType: workflow, args = [] } = found.action;
    return { workflow, ...timingOf(found.raw.schedule?.spec), input: (args[0] ?? null) as Json };
  }

  /** Always tries to create before it updates: Temporal's index lags, and workers that start together all write. */
  async write(id: string, trigger: Trigger): Promise<void> {
    const { taskQueue } = this.options;
    const { workflow: workflowType, input } = trigger;
    const spec = specOf(trigger);
    const action = { type: "startWorkflow" as const, workflowType, workflowId: id, taskQueue, args: [input] };
    try {
      const memo = { [scheduleMemos.manifest]: { v: 1 } };
      await this.client.create({ scheduleId: id, spec, action, policies: { overlap: "SKIP" }, memo });
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      if ((await this.describe(id)) === undefined) throw new Error("a schedule that no manifest made has that id");
      await this.client.getHandle(id).update(({ state, policies }) => ({ spec, action, state, policies }));
    }
  }

  async remove(id: string): Promise<void> {
    await this.client.getHandle(id).delete().catch(unlessGone);
  }
}

function unlessGone(error: unknown): undefined {
  if (!(error instanceof ScheduleNotFoundError)) throw error;
}

/** A worker that restarts with old code must not bring back the old triggers. */
async function isCurrent({ connection, namespace, taskQueue, version }: SyncOptions): Promise<boolean> {
  if (version === undefined) return true;
  const { current } = await new Deployment(connection.workflowService, namespace, taskQueue).describe();
  return current === version.buildId;
}

async function isOfOtherProject(workflow: string, options: SyncOptions): Promise<boolean> {
  const { connection, namespace, taskQueue, version, storage } = options;
  if (version === undefined) return false;
  const deployment = new Deployment(connection.workflowService, namespace, taskQueue);
  const projects = new Projects(deployment, new BundleStore(storage, deployment));
  return (await projects.otherOwner(workflow, version.buildId)) !== undefined;
}

/** Makes the task queue's schedules match its manifests. A failure is only logged: open runs still need the worker. */
export async function syncSchedules(wanted: readonly ManifestSchedule[], options: SyncOptions): Promise<void> {
  const schedules = new TriggerSchedules(options);
  const report = (what: string, error: unknown): void => {
    const cause = error instanceof Error && error.cause !== undefined ? `: ${messageOf(error.cause)}` : "";
    options.logger.error(`Cannot ${what}: ${messageOf(error)}${cause}. The next worker to start tries again.`);
  };
  const triggers = wanted.map(({ workflow, input = {}, ...timing }) => ({
    workflow,
    ...normalizeTiming(timing),
    input: encodeValue(input, "input").wire,
  }));
  try {
    const existing = await schedules.read();
    const { write, remove } = pairTriggers(options.taskQueue, triggers, existing);
    for (const [id, trigger] of existing)
      if (schedules.outdated.has(id) && !write.has(id) && !remove.includes(id)) write.set(id, trigger);
    if (write.size + remove.length === 0 || !(await isCurrent(options))) return;
    for (const [id, trigger] of write) {
      await schedules.write(id, trigger).catch((error) => report(`write the schedule ${JSON.stringify(id)}`, error));
    }
    for (const id of remove) {
      if (await isOfOtherProject(existing.get(id)?.workflow ?? "", options)) continue;
      await schedules.remove(id).catch((error) => report(`remove the schedule ${JSON.stringify(id)}`, error));
    }
  } catch (error) {
    // A project without triggers needs no right to schedules.
    if (wanted.length === 0 && hasStatus(error, "PERMISSION_DENIED", "UNIMPLEMENTED")) return;
    report("read the schedules", error);
  }
}
