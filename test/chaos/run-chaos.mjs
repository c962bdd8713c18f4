import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { createClient } from "perdure/client";
import { LARGE_REPLIES } from "../../dist/client/connection.js";
import { build } from "../../dist/worker/build/build.js";
import { startCluster } from "./cluster.mjs";
import { eventsUpTo, sendEvents } from "./events.mjs";
import { openExecutionLog } from "./execution-log.mjs";
import { EVERY_FAULT, injectFaults } from "./faults.mjs";
import { billOf, startModel } from "./model.mjs";
import { operate, runUndisturbed } from "./operator.mjs";
import { addRecorded } from "./recorded.mjs";
import { EVENT_LOOP, generateShapes, PAYMENTS, SPENDING } from "./shapes.mjs";
import { startUpgrades } from "./upgrades.mjs";
import { createVolume } from "./volume.mjs";

const WORKERS = 3;
const RUNS_AT_ONCE = 10;

/** A run that has not ended this long after the last fault is stuck. */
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

/** Keeps runs going while the faults last, and until each generated workflow has had one. Then lets them end. */
async function runUnderFaults({ generated, ...options }) {
  const { address, settings } = options.cluster;
  const client = createClient({ address, ...settings });
  const runs = [];
  const openIds = new Set([EVENT_LOOP.id]);
  let [started, dealt] = [0, 0];
  let deadline;
  const isOverdue = () => Date.now() > deadline;
  async function lane(nextShape, hasUndealt = () => false) {
    while (deadline === undefined || (hasUndealt() && !isOverdue())) {
      const id = `run-${started++}`;
      openIds.add(id);
      runs.push(await operate(client, nextShape(), id, isOverdue));
      openIds.delete(id);
    }
  }
  const deal = () => generated[dealt++ % generated.length];
  const loop = options.temporal.workflow.getHandle(EVENT_LOOP.id);
  const sending = sendEvents(loop, { isLast: () => deadline !== undefined, isOverdue });
  const lanes = [
    operate(client, EVENT_LOOP, loop.workflowId, isOverdue).then((run) => runs.push(run)),
    ...Array.from({ length: RUNS_AT_ONCE }, () => lane(deal, () => dealt < generated.length)),
    ...[PAYMENTS, SPENDING].map((shape) => lane(() => shape)),
  ];
  try {
    const upgrades = await startUpgrades({ ...options, client, openIds });
    const faults = await injectFaults({ ...options, afterFault: upgrades.afterFault });
    const upgraded = upgrades.finish();
    deadline = Date.now() + OVERDUE_MS;
    await Promise.all(lanes);
    return { runs, faults, events: await sending, upgrades: await upgraded };
  } finally {
    deadline = 0;
    await client.close();
  }
}

/** Gives the evidence: what each run did under `count` faults from `cards`, and what it does on the in-process host. */
export async function runChaos({ seed, count, cards = EVERY_FAULT, folder, progress = () => {} }) {
  const generated = generateShapes(seed, RUNS_AT_ONCE + Math.floor(Math.min(count, 400) / 4));
  const shapes = [...generated, PAYMENTS, SPENDING];
  const log = openExecutionLog(join(folder, "executions.jsonl"));
  const volume = createVolume(folder);
  const model = await startModel();
  const env = { ...model.env, CHAOS_LOG: log.path };
  Object.assign(process.env, env);
  globalThis.chaosUndisturbed = true;
  const withExecutions = (run) => ({ ...run, executions: log.read().filter((each) => each.run === run.id) });
  let cluster;
  let connection;
  try {
    const [built, ...undisturbed] = await Promise.all([
      buildProject(folder, [...shapes, EVENT_LOOP]),
      ...shapes.map((shape) => runUndisturbed(shape)),
    ]);
    cluster = await startCluster({ folder, built, storage: { dir: volume.dir }, workers: WORKERS, env });
    connection = await Connection.connect({ address: cluster.address, channelArgs: LARGE_REPLIES });
    const temporal = new Client({ connection });
    const made = await runUnderFaults({
      generated,
      built,
      cluster,
      volume,
      temporal,
      seed,
      count,
      cards,
      log,
      progress,
    });
    if (!volume.onDisk().includes("payloads"))
      throw new Error("the workers have not used the volume that was taken away");
    await addRecorded(made.runs, temporal);
    const undisturbedLoop = await runUndisturbed(EVENT_LOOP, eventsUpTo(made.events));
    const runs = made.runs.map((run) => ({
      ...withExecutions(run),
      bill: billOf(model, run.id),
      expected: withExecutions(run.shape === EVENT_LOOP ? undisturbedLoop : undisturbed[shapes.indexOf(run.shape)]),
    }));
    return { ...made, runs, crashes: cluster.crashes, onMountPoint: volume.onMountPoint() };
  } finally {
    await Promise.all([connection?.close(), cluster?.stop(), model.close()]);
    log.close();
  }
}
