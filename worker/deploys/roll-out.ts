import { ProjectError } from "../../contracts/errors.js";
import type { Storage } from "../../storage/storage.js";
import type { Program } from "../program.js";
import { BundleStore } from "./bundle-store.js";
import { deploy } from "./deploy.js";
import type { Deployment } from "./deployment.js";
import { OtherVersions, type OtherVersionsOptions } from "./other-versions.js";

type RollOutOptions = Pick<OtherVersionsOptions, "deployment" | "promote" | "logger" | "createWorker">;

/** Deploys the bundle, and returns the `OtherVersions` that will serve the queue's other versions. */
export async function rollOut(
  bundle: string,
  { workflows, drivers }: Program,
  storage: Storage,
  options: RollOutOptions,
): Promise<OtherVersions> {
  const store = new BundleStore(storage, options.deployment);
  const tools = [...new Set([...drivers.values()].flatMap((driver) => driver.implements.map(({ tool }) => tool)))];
  const { own, current } = await deploy({ bundle, workflows, tools }, { ...options, store });
  if (current !== own.version) {
    options.logger.warn(
      `This worker's workflows, version ${own.version}, were replaced by version ${current}, which new runs still ` +
        `take. To go back to them: perdure versions --use ${own.version}`,
    );
  }
  return new OtherVersions({ ...options, store, own, tools, current });
}

/** Throws if the task queue has a current version: an unversioned worker would poll it for ever, and get no task. */
export async function refuseVersionedQueue(deployment: Deployment): Promise<undefined> {
  // A server that rejects this call does not support versions.
  const current = await deployment.current().catch(() => undefined);
  if (current === undefined) return;
  throw new ProjectError(
    `the task queue "${deployment.taskQueue}" sends its work to version ${current}, and none to a worker with drivers ` +
      "alone or with versioning off. Serve the workflows too, or use another queue, or release this one: temporal " +
      `worker deployment set-current-version --deployment-name ${deployment.name} --unversioned`,
  );
}
