import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openStorage } from "../../dist/storage/index.js";
import { BundleStore, versionOf } from "../../dist/worker/deploys/bundle-store.js";
import { deploy, makeCurrent } from "../../dist/worker/deploys/deploy.js";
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
  const twin = `/* The same code, as another version. */${bundle}`;
  const store = new BundleStore(openStorage({ home, storage }), deployment);
  const versions = [twin, bundle].map(versionOf);
  const { between } = dice(seed, "upgrades");
  const unfounded = [];
  const outcomes = {};
  let isOver = false;

  async function lane() {
    for (; !isOver; await sleep(between(200, 1_000))) {
      const id = [...openIds][between(0, openIds.size - 1)];
      const { outcome, code, message, data } = await client.upgrade(id, { waitMs: 10_000 }).catch((error) => error);
      const end = outcome ?? data?.reason ?? code ?? "other error";
      outcomes[end] = (outcomes[end] ?? 0) + 1;
      // The plan of a run that is upgraded to its own code has no risks.
      if (data?.reason === "needs_accept") unfounded.push(message);
    }
  }

  await poll(async () => (await deployment.versionsInUse()).length > 0, WAIT_MS);
  const { workflows, tools, drivers, sources, volume } = await poll(() => store.getRecord(versions[1]), WAIT_MS);
  await deploy({ bundle: twin, workflows, tools, drivers, sources, volume }, { deployment, store, promote: true });
  const lanes = Array.from({ length: UPGRADES_AT_ONCE }, lane);
  await poll(() => outcomes.upgraded, WAIT_MS);

  return {
    async afterFault(faults) {
      if (faults % FAULTS_IN_A_DEPLOY === FAULTS_IN_A_DEPLOY / 2)
        await makeCurrent(deployment, versions[Math.ceil(faults / FAULTS_IN_A_DEPLOY) % 2]).catch(() => {});
    },
    /** Returns how many attempts had each outcome, and the messages of the refusals that had no ground. */
    finish() {
      isOver = true;
      return Promise.all(lanes).then(() => ({ outcomes, unfounded }));
    },
  };
}
