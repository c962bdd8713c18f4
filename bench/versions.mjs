// How much memory a worker's process takes for each further version that it serves.
import assert from "node:assert/strict";
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Connection } from "@temporalio/client";
import { createClient } from "../dist/client/index.js";
import { openStorage } from "../dist/storage/index.js";
import { build } from "../dist/worker/build/build.js";
import { BundleStore, versionOf } from "../dist/worker/deploys/bundle-store.js";
import { deploy } from "../dist/worker/deploys/deploy.js";
import { Deployment } from "../dist/worker/deploys/deployment.js";
import { figure, table } from "./report.mjs";

const VERSIONS = 6;
const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));

export async function memoryOfVersions({ home, address }) {
  const [out, taskQueue] = [join(home, "build"), "versions"];
  await build({ paths: [pathOf("./history-workflows.mjs")], out, home });
  const options = { paths: [out], connection: { address }, taskQueue, home };
  const worker = fork(pathOf("../test/support/serve.mjs"), [JSON.stringify(options)], {
    env: { ...process.env, PERDURE_LOG_LEVEL: "error" },
  });
  const connection = await Connection.connect({ address });
  const client = createClient({ connection, taskQueue, home });

  async function mibAfterRunOn(bundle) {
    const { provenance } = await client.result((await client.start("gates", 0)).runId);
    assert.equal(provenance.bundle_version, versionOf(bundle));
    return Number(execFileSync("ps", ["-o", "rss=", "-p", String(worker.pid)])) / 1024;
  }

  try {
    await once(worker, "message");
    const first = readFileSync(join(out, "workflows.bundle"), "utf8");
    const one = await mibAfterRunOn(first);
    const deployment = new Deployment(connection.workflowService, "default", taskQueue);
    const store = new BundleStore(openStorage({ home }), deployment);
    const { workflows, tools, drivers, sources, volume } = await store.getRecord(versionOf(first));
    let all = one;
    for (let number = 2; number <= VERSIONS; number++) {
      const bundle = `/* ${number} */${first}`;
      await deploy({ bundle, workflows, tools, drivers, sources, volume }, { deployment, store, promote: true });
      all = await mibAfterRunOn(bundle);
    }
    const row = table("A worker with one version, MiB", `With ${VERSIONS}`, "Each further one");
    row(...[one, all, (all - one) / (VERSIONS - 1)].map(figure));
  } finally {
    worker.kill("SIGKILL");
    await client.close();
    await connection.close();
  }
}
