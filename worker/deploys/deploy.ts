import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import { hasStatus } from "../service-calls.js";
import { perdureVersion } from "../version.js";
import { type BundleStore, type DeployRecord, versionOf } from "./bundle-store.js";
import type { Deployment } from "./deployment.js";

/** Versions with no open run that are kept for a rollback. A deployment holds 100 in all. */
export const KEPT_VERSIONS = 30;

/** Old versions are removed only once they exceed `KEPT_VERSIONS` by this many, so that most starts skip the work. */
const SLACK = 5;

const ROUTING_TIMEOUT_MS = 30_000;

async function removeOldVersions(deployment: Deployment, store: BundleStore): Promise<void> {
  const stored = await store.versions();
  if (stored.length <= KEPT_VERSIONS + SLACK) return;
  const needed = [await deployment.current(), ...(await deployment.versionsInUse())];
  const idle = stored.filter((version) => !needed.includes(version));
  for (const version of idle.slice(KEPT_VERSIONS).reverse()) {
    if (await deployment.forget(version)) await store.deleteBundle(version);
  }
}

/** Returns once no new run can go to another version. */
export async function makeCurrent(deployment: Deployment, version: string): Promise<void> {
  const deadline = Date.now() + ROUTING_TIMEOUT_MS;
  for (;;) {
    try {
      await deployment.setCurrent(version);
      break;
    } catch (error) {
      // Workers that start together all ask at once, and the server takes few such requests a second.
      const isBusy = hasStatus(error, "RESOURCE_EXHAUSTED") && !/maximum/i.test(messageOf(error));
      if (!isBusy || Date.now() > deadline) throw error;
      await sleep(500);
    }
  }
  for (let waitMs = 10; Date.now() < deadline; waitMs = Math.min(waitMs * 2, 1_000)) {
    // A queue that no worker of the version has polled yet has no current version, and holds new runs back.
    if ([version, undefined].includes(await deployment.current())) return;
    // Another worker may have deployed since.
    if (waitMs === 1_000 && (await deployment.describe()).current !== version) return;
    await sleep(waitMs);
  }
}

function explain(cause: unknown, { taskQueue }: Deployment): unknown {
  if (!hasStatus(cause, "UNIMPLEMENTED", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION")) {
    return cause;
  }
  const remedy = /maximum/i.test(messageOf(cause))
    ? "See `perdure versions`, and end the runs on old versions, or raise the server's limit."
    : "Pinning runs needs Temporal's Worker Deployments, and the right to change them. PERDURE_VERSIONING=off does " +
      "without, at the price that an edit can break open runs.";
  return new ProjectError(`cannot deploy to the task queue "${taskQueue}": ${messageOf(cause)}. ${remedy}`, { cause });
}

/**
 * Stores the bundle and makes it current, unless it has been current before and was replaced: that is a worker
 * restarting with old code, which must not undo a deploy or a rollback.
 */
export async function deploy(
  { bundle, workflows, tools }: { bundle: string; workflows: string[]; tools: string[] },
  { deployment, store, promote }: { deployment: Deployment; store: BundleStore; promote: boolean },
): Promise<{ own: DeployRecord; current: string }> {
  const version = versionOf(bundle);
  const fresh: DeployRecord = { v: 1, version, deployedAt: new Date().toISOString(), workflows, tools, perdureVersion };
  try {
    const [routed, known] = await Promise.all([
      deployment.current(),
      store.getRecord(version),
      store.putBundle(bundle),
    ]);
    if (routed === version) {
      if (known === undefined) await store.putRecord(fresh);
      return { own: known ?? fresh, current: version };
    }
    if (!promote) {
      const { current = version, deployed } = await deployment.describe();
      if (current !== version && (known !== undefined || deployed.includes(version))) {
        return { own: known ?? { ...fresh, deployedAt: new Date(0).toISOString() }, current };
      }
    }
    await removeOldVersions(deployment, store);
    await makeCurrent(deployment, version);
    await store.putRecord(fresh);
    return { own: fresh, current: version };
  } catch (error) {
    throw explain(error, deployment);
  }
}
