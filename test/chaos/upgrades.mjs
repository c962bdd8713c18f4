import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openStorage } from "../../dist/storage/index.js";
import { BundleStore, versionOf } from "../../dist/worker/deploys/bundle-store.js";
import { makeCurrent } from "../../dist/worker/deploys/deploy.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { dice } from "./dice.mjs";
import { poll, WAIT_MS } from "./faults.mjs";

/** The other version becomes current after every so many faults. */
const FAULTS_IN_A_DEPLOY = 12;
const UPGRADES_AT_ONCE = 2;

/**
 * Upgrades open runs to a second version of their own code, and back, for as long as the faults go on. So faults strike
 * upgrades at any point. One that a fault cuts short is simply given up. It resolves once a first run has been moved.
 */
export async function startUpgrades({ seed, built, cluster, client, temporal, openIds }) {
  const { taskQueue, home, storage } = cluster.settings;
  const deployment = new Deployment(temporal.workflowService, "default", taskQueue);
  const bundle = readFileSync(join(built, "workflows.bundle"), "utf8");
  const twin = `${bundle}\n// The same code, as another version.`;
  await new BundleStore(openStorage({ home, storage }), deployment).putBundle(twin);
  const versions = [twin, bundle].map(versionOf);
  const { between } = dice(seed, "upgrades");
  const unfounded = [];
  let [hasMoved, isOver] = [false, false];

  async function lane() {
    for (; !isOver; await sleep(between(200, 1_000))) {
      const id = [...openIds][between(0, openIds.size - 1)];
      const { outcome, message, data } = await client.upgrade(id, { waitMs: 10_000 }).catch((error) => error);
      hasMoved ||= outcome === "upgraded";
      // The plan of a run that is upgraded to its own code has no risks.
      if (data?.reason === "needs_accept") unfounded.push(message);
    }
  }

  await poll(async () => (await deployment.versionsInUse()).length > 0, WAIT_MS);
  await makeCurrent(deployment, versions[0]);
  const lanes = Array.from({ length: UPGRADES_AT_ONCE }, lane);
  await poll(() => hasMoved, WAIT_MS);

  return {
    async afterFault(faults) {
      if (faults % FAULTS_IN_A_DEPLOY === FAULTS_IN_A_DEPLOY / 2)
        await makeCurrent(deployment, versions[Math.ceil(faults / FAULTS_IN_A_DEPLOY) % 2]).catch(() => {});
    },
    /** Returns the messages of the refusals that had no ground. */
    finish() {
      isOver = true;
      return Promise.all(lanes).then(() => unfounded);
    },
  };
}
