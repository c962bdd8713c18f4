// @module-tag temporal
import { createClient } from "perdure/client";
import { expect, onTestFinished, test } from "vitest";
import { temporalRun } from "../support/hosts.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { project } from "../worker/projects.js";
import { exporting } from "./two-versions.js";

test("a stream gives each event once through an upgrade and a SIGKILL, and a retry reuses both codes' steps", {
  timeout: 180_000,
}, async () => {
  const app = project();
  const { connection, taskQueue, home } = app.options;
  const client = createClient({ ...connection, taskQueue, home });
  onTestFinished(() => client.close());
  const serve = async (fixed: boolean) => {
    app.write({ "flow.ts": exporting(["streamed"])(fixed) });
    const worker = await startWorkerProcess({ ...connection, taskQueue, home }, app.folder);
    onTestFinished(() => worker.kill());
    return worker;
  };
  const read = async (id: string, onEvent = (_: string) => {}) => {
    const events: string[] = [];
    for await (const { type, step = "" } of client.stream(id) as AsyncIterable<any>) {
      events.push(`${type} ${step}`.trim());
      onEvent(events.at(-1) as string);
    }
    return events;
  };

  const first = await serve(false);
  const run = temporalRun(await app.start("streamed"));
  const live = read(run.id);
  await run.gates("review");
  await first.kill();
  const second = await serve(true);
  await expect
    .poll(() => client.upgrade(run.id).catch(() => ({})), { timeout: 60_000 })
    .toMatchObject({ outcome: "upgraded" });
  await run.until(({ metadata }) => metadata.parked);
  await second.kill();

  // No worker serves the old version now, so its history cannot be asked.
  await serve(true);
  const late = await read(run.id, (event) => event === "step_ended check" && void run.approve({ approved: false }));
  const steps = ["fetch", "review", "check"].flatMap((step) => [`step_started ${step}`, `step_ended ${step}`]);
  expect(late.toSorted()).toEqual([...steps, "gate_closed review", "run_ended"].sort());
  expect((await live).toSorted()).toEqual([...steps, "gate_opened review", "gate_closed review", "run_ended"].sort());

  const { runId } = await client.retry(run.id);
  await client.approve(runId, { step: "review", approved: true });
  expect((await client.result(runId)).steps.map(({ reused }) => reused)).toEqual([true, true, undefined]);
});
