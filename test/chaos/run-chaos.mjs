import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createClient } from "perdure/client";
import { build } from "../../dist/worker/build/build.js";
import { startCluster } from "./cluster.mjs";
import { openExecutionLog } from "./execution-log.mjs";
import { killAtRandom } from "./killer.mjs";
import { startModel } from "./model.mjs";
import { operate, runUndisturbed } from "./operator.mjs";
import { addRecorded } from "./recorded.mjs";
import { generateShapes } from "./shapes.mjs";

const WORKERS = 3;
const RUNS_AT_ONCE = 10;

/** A run that has not ended this long after the last kill is stuck. */
const OVERDUE_MS = 180_000;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Workers start from a build, which spares each of them a compiler. */
async function buildProject(folder, shapes) {
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(here("../.."), join(folder, "node_modules/perdure"));
  symlinkSync(here("../../node_modules/zod"), join(folder, "node_modules/zod"));
  const [source, out] = [join(folder, "workflows.mjs"), join(folder, "built")];
  const lines = shapes.map((shape, n) => `export const workflow${n} = buildWorkflow(${JSON.stringify(shape)});`);
  const imports = `import { buildWorkflow } from ${JSON.stringify(here("project/workflows.mjs"))};`;
  writeFileSync(source, [imports, ...lines].join("\n"));
  await build({ paths: [source, here("project/tools.mjs")], out, home: join(folder, "home") });
  return out;
}

/** Keeps runs going while the kills last, and then lets them end. */
async function runUnderFire({ shapes, cluster, ...rest }) {
  const { connection, taskQueue, home } = cluster.settings;
  const client = createClient({ ...connection, taskQueue, home });
  const runs = [];
  let started = 0;
  let deadline;
  async function lane() {
    while (deadline === undefined) {
      const n = started++;
      runs.push(await operate(client, shapes[n % shapes.length], `run-${n}`, () => Date.now() > deadline));
    }
  }
  const lanes = Array.from({ length: RUNS_AT_ONCE }, lane);
  try {
    const kills = await killAtRandom({ cluster, ...rest });
    deadline = Date.now() + OVERDUE_MS;
    await Promise.all(lanes);
    return { runs, kills };
  } finally {
    deadline = 0;
    await client.close();
  }
}

/** Gives the evidence: what each run did under the kills, and what it does on the in-process host. */
export async function runChaos({ seed, kills, folder, progress = () => {} }) {
  const shapes = generateShapes(seed, RUNS_AT_ONCE + Math.floor(Math.min(kills, 400) / 4));
  const log = openExecutionLog(join(folder, "executions.jsonl"));
  const model = await startModel();
  const env = { ...model.env, CHAOS_LOG: log.path };
  Object.assign(process.env, env);
  const withExecutions = (run) => ({ ...run, executions: log.read().filter((each) => each.run === run.id) });
  let cluster;
  try {
    const [built, ...undisturbed] = await Promise.all([buildProject(folder, shapes), ...shapes.map(runUndisturbed)]);
    cluster = await startCluster({ folder, built, workers: WORKERS, env });
    const fired = await runUnderFire({ shapes, cluster, seed, kills, log, progress });
    await addRecorded(fired.runs, cluster.settings.connection);
    const runs = fired.runs.map((run) => ({
      ...withExecutions(run),
      expected: withExecutions(undisturbed[shapes.indexOf(run.shape)]),
    }));
    return { runs, kills: fired.kills, crashes: cluster.crashes };
  } finally {
    await Promise.all([cluster?.stop(), model.close()]);
    log.close();
  }
}
