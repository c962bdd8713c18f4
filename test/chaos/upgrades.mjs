import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openStorage } from "../../dist/storage/index.js";
import { BundleStore, versionOf } from "../../dist/worker/deploys/bundle-store.js";
import { makeCurrent } from "../../dist/worker/deploys/deploy.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { dice } from "./dice.mjs";

/** The other version becomes current before every so many faults. */
const FAULTS_IN_A_DEPLOY = 6;
const UPGRADES_AT_ONCE = 3;

/** What the plan of a run that is upgraded to its own code must never be refused for. */
const UNFOUNDED = ["needs_accept", "old_release", "unversioned"];

/**
 * Upgrades open runs to a second version of their own code, and back, while the faults go on. `between` starts some, and
 * does not wait, so that faults strike them at any point. One that a fault cuts short is simply given up.
 */
export async function startUpgrades({ seed, built, cluster, client, temporal, openIds }) {
  const { taskQueue, home, storage } = cluster.settings;
  const deployment = new Deployment(temporal.workflowService, "default", taskQueue);
  const bundle = readFileSync(join(built, "workflows.bundle"), "utf8");
  const twin = `${bundle}\n// The same code, as another version.`;
  await new BundleStore(openStorage({ home, storage }), deployment).putBundle(twin);
  const versions = [twin, bundle].map(versionOf);
  const { between } = dice(seed, "upgrades");
  const underWay = new Map();
  const unfounded = [];

  const upgrade = (id) =>
    client
      .upgrade(id, { waitMs: 10_000 })
      .catch(({ message, data }) => UNFOUNDED.includes(data?.reason) && unfounded.push(message))
      .finally(() => underWay.delete(id));

  return {
    async between(faults) {
      if (faults % FAULTS_IN_A_DEPLOY === 0) await makeCurrent(deployment, versions[(faults / FAULTS_IN_A_DEPLOY) % 2]);
      const ids = [...openIds].filter((id) => !underWay.has(id));
      while (ids.length > 0 && underWay.size < UPGRADES_AT_ONCE) {
        const [id] = ids.splice(between(0, ids.length - 1), 1);
        underWay.set(id, upgrade(id));
      }
    },
    /** Returns the messages of the refusals that had no ground. */
    finish: () => Promise.all(underWay.values()).then(() => unfounded),
  };
}
