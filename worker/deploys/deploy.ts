import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import { sha256 } from "../../storage/content.js";
import type { DeployRecord } from "../../storage/version-metadata.js";
import { hasStatus } from "../service-calls.js";
import { perdureVersion } from "../version.js";
import { type BundleStore, versionOf } from "./bundle-store.js";
import type { Deployment } from "./deployment.js";
import { Projects, succeeds } from "./projects.js";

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

type Release = { bundle: string } & Pick<DeployRecord, "workflows" | "tools" | "drivers" | "sources" | "volume">;

interface Deployed {
  own: DeployRecord;
  current: string;
  /** The version that was current before, if there was one. */
  found?: string;
}

/**
 * Stores the bundle and makes it current, unless it has been current before and its project has replaced it: that is a
 * worker restarting with old code, which must not undo a deploy or a rollback.
 */
export async function deploy(
  { bundle, ...release }: Release,
  { deployment, store, promote }: { deployment: Deployment; store: BundleStore; promote: boolean },
): Promise<Deployed> {
  const version = versionOf(bundle);
  const facts = { v: 1 as const, version, ...release, perdureVersion, sha256: sha256(bundle) };
  try {
    const [found, stored] = await Promise.all([
      deployment.current(),
      store.getRecord(version),
      store.putBundle(bundle),
    ]);
    const known = stored?.pending ? undefined : stored;
    const again = known && { ...facts, deployedAt: known.deployedAt, project: known.project };
    if (found === version && again !== undefined) return { own: again, current: version, found };

    const latest = await new Projects(deployment, store).findLatest((each) =>
      stored ? each.project === stored.project : each.version === version || succeeds(release, each),
    );
    const { project } = stored ?? latest ?? { project: version };
    const own = { ...facts, deployedAt: new Date().toISOString(), project };
    if (!promote && latest?.version !== version) {
      const { current = version, deployed } = await deployment.describe();
      if (current !== version && (known !== undefined || deployed.includes(version))) {
        return { own: again ?? { ...own, deployedAt: new Date(0).toISOString() }, current, found };
      }
    }
    if (found !== version) {
      // Other workers read the record as soon as the version is current, to decide whether to serve it.
      if (stored === undefined) await store.putRecord({ ...own, pending: true });
      await removeOldVersions(deployment, store);
      await makeCurrent(deployment, version);
    }
    await store.putRecord(own);
    return { own, current: version, found };
  } catch (error) {
    throw explain(error, deployment);
  }
}
