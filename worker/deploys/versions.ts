import { ProjectError } from "../../contracts/errors.js";
import { listChoices } from "../../contracts/text.js";
import type { BundleStore } from "./bundle-store.js";
import { makeCurrent } from "./deploy.js";
import type { Deployment } from "./deployment.js";

export interface VersionReport {
  version: string;
  /** `draining` has open workflows, and `drained` has none and is kept for a rollback. */
  state: "current" | "draining" | "drained";
  /** Children included. */
  openWorkflows: number;
  /** Whether its bundle is in storage, without which no other worker can serve it. */
  stored: boolean;
  deployedAt?: string;
  workflows?: string[];
}

/** The versions that are stored, current or in use, the last deployed first. */
export async function listVersions(deployment: Deployment, store: BundleStore): Promise<VersionReport[]> {
  const [{ current }, inUse, stored] = await Promise.all([
    deployment.describe(),
    deployment.versionsInUse(),
    store.versions(),
  ]);
  const reports: VersionReport[] = [];
  for (const version of new Set([...(current === undefined ? [] : [current]), ...inUse, ...stored])) {
    const openWorkflows = inUse.includes(version) ? await deployment.countOpen(version) : 0;
    const state = version === current ? "current" : openWorkflows > 0 ? "draining" : "drained";
    const { deployedAt, workflows } = (await store.getRecord(version)) ?? {};
    reports.push({ version, state, openWorkflows, stored: stored.includes(version), deployedAt, workflows });
  }
  return reports.sort((a, b) => (b.deployedAt ?? "").localeCompare(a.deployedAt ?? ""));
}

/** Sends new runs to the stored version that begins with `prefix`, and returns its full name. */
export async function useVersion(deployment: Deployment, store: BundleStore, prefix: string): Promise<string> {
  const stored = await store.versions();
  const [version, ...others] = prefix === "" ? [] : stored.filter((each) => each.startsWith(prefix));
  if (version === undefined || others.length > 0) {
    throw new ProjectError(
      `${version === undefined ? "no" : "more than one"} stored version of the task queue "${deployment.taskQueue}" ` +
        `begins with "${prefix}". Versions: ${listChoices(stored)}.`,
    );
  }
  // New runs would wait for ever on a bundle that no worker can load.
  await store.getBundle(version);
  await makeCurrent(deployment, version);
  return version;
}
