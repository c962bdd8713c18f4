import { messageOf, ProjectError } from "../../contracts/errors.js";
import type { Program } from "../program.js";
import type { BundleStore } from "./bundle-store.js";
import { deploy } from "./deploy.js";
import type { Deployment } from "./deployment.js";
import { OtherVersions, type OtherVersionsOptions } from "./other-versions.js";
import { type Projects, sourceName } from "./projects.js";

interface RollOutOptions extends Pick<OtherVersionsOptions, "deployment" | "promote" | "logger" | "createWorker"> {
  store: BundleStore;
  projects: Projects;
  /** What the worker was told to serve. */
  paths: readonly string[];
  /** The name of the storage's folder, if it has one. */
  volume?: string;
}

/** Deploys the bundle, and returns the `OtherVersions` that will serve the queue's other versions. */
export async function rollOut(
  bundle: string,
  { workflows, drivers }: Program,
  { store, projects, paths, volume, ...options }: RollOutOptions,
): Promise<OtherVersions> {
  const tools = [...new Set([...drivers.values()].flatMap((driver) => driver.implements.map(({ tool }) => tool)))];
  const release = { bundle, workflows, tools, drivers: [...drivers.keys()], sources: paths.map(sourceName), volume };
  const { own, current, found } = await deploy(release, { ...options, store });
  await options.deployment.publish(own).catch((error) => {
    options.logger.warn(
      `Cannot record version ${own.version} on the server, so only storage has it: ${messageOf(error)}`,
    );
  });
  if (current !== own.version) {
    options.logger.warn(
      `This worker's workflows, version ${own.version}, were replaced by version ${current}, which new runs still ` +
        `take. To go back to them: perdure versions --use ${own.version}`,
    );
  }
  const versions = { getRecord: projects.find.bind(projects), getBundle: store.getBundle.bind(store) };
  const others = new OtherVersions({ ...options, store: versions, own, tools, current });
  // A warning that cannot be worked out must not stop a worker whose version is already current.
  if (found !== undefined && found !== own.version) await others.checkProjectOf(found).catch(() => undefined);
  return others;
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
