// @module-tag temporal
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test } from "vitest";
import { openStorage } from "../../dist/storage/index.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { single } from "./workflows.js";
import { config, here, play, workspace } from "./workspace.js";

const server = temporalServer();
const gate = (number: number) => `work/permission[${number}]`;

async function startWorker() {
  const worker = await startWorkerProcess(server, here("workflows.ts"), { options: { config } });
  onTestFinished(() => worker.kill());
  return worker;
}

/** How many turns have a cost that would outlive their worker. */
async function notedCosts() {
  const storage = openStorage({ home: server.home });
  let count = 0;
  for await (const { key } of storage.list("tmp/agent-turns/")) {
    if (JSON.parse(String(await storage.get(key))).progress.spend.nanoUsd > 0) count++;
  }
  return count;
}

test("a worker's SIGKILL leaves no process, and the next worker loads the sessions and honours each decision once", async () => {
  const first = await startWorker();
  const [used, waiting, rejected] = [workspace(), workspace(), workspace()];
  const start = ({ cwd }: { cwd: string }, ...takes: object[][]) =>
    server.start(single, { adapter: "restarting", cwd, prompt: play(...takes) });
  const work = { background: true, spend: 0.25, wait: "for ever" };
  const again = [{ ask: "deploy" }, { say: "Done.", spend: 0.5 }];
  const runs = await Promise.all([
    start(used, [{ ask: "deploy" }, work], again),
    start(waiting, [{ background: true }, { ask: "deploy" }], again),
    start(rejected, [{ ask: "deploy" }, work], again),
  ]);
  const [usedRun, waitingRun, rejectedRun] = runs;
  await Promise.all(runs.map((run) => run.gates(gate(0))));
  await Promise.all([usedRun.approve({ approved: true }), rejectedRun.approve({ approved: false })]);
  await Promise.all([used.saw("waiting"), rejected.saw("waiting")]);
  await until(notedCosts, (count) => count === 2);

  await first.kill("SIGKILL");
  await Promise.all([used.emptied(), waiting.emptied(), rejected.emptied()]);
  await waitingRun.approve({ approved: true });
  await startWorker();

  // The approval was spent before the crash, so the same request needs another.
  await usedRun.gates(gate(1));
  expect(used.answers()).toEqual(["deploy: allow_once"]);
  await usedRun.approve({ approved: false });

  const envelopes = await Promise.all(runs.map((run) => run.result()));
  expect(envelopes.map(outputOf)).toEqual(
    [used, waiting, rejected].map(({ events }) => ({ sessionId: events("new")[0].sessionId, text: "Done." })),
  );
  expect(envelopes.map(({ metadata }) => metadata.cost_usd)).toEqual([0.75, 0.5, 0.75]);
  expect(used.answers()).toEqual(["deploy: allow_once", "deploy: reject_once"]);
  expect(waiting.answers()).toEqual(["deploy: allow_once"]);
  expect(rejected.answers()).toEqual(["deploy: reject_once", "deploy: reject_once"]);
});

test("a worker that shuts down ends its agents, though its process goes on", async () => {
  const { address, taskQueue, home } = server;
  const options = { paths: [here("workflows.ts")], connection: { address }, taskQueue, home, config };
  const worker = await createWorker({ ...options, shutdownGraceTime: 1 });
  const [busy, parked] = [workspace(), workspace()];
  const done = [{ say: "Done." }];
  const runs = await worker.runUntil(async () => {
    const runs = await Promise.all([
      server.start(single, { cwd: busy.cwd, prompt: play([{ background: true, wait: true }], done) }),
      server.start(single, { cwd: parked.cwd, prompt: play([{ background: true }, { ask: "deploy" }], done) }),
    ]);
    await Promise.all([busy.saw("waiting"), runs[1].gates(gate(0))]);
    return runs;
  });
  await Promise.all([busy.emptied(), parked.emptied()]);

  await runs[1].approve({ approved: false });
  const envelopes = await (await createWorker(options)).runUntil(Promise.all(runs.map((run) => run.result())));
  expect(envelopes.map((envelope) => outputOf(envelope).text)).toEqual(["Done.", "Done."]);
});
