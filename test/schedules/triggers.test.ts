import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test } from "vitest";
import { pairTriggers } from "../../dist/worker/schedules/pair-triggers.js";
import { manifest } from "../manifests/project.js";
import { until } from "../support/until.js";
import { address, imports, project, toolAndDriver } from "../worker/projects.js";

const digest = (...triggers: string[]) => ({
  "WORKFLOW.md": manifest(
    `steps: [{ id: say, kind: tool, tool: echo, inputs: { team: $input.team } }]
triggers: [${["kind: manual", ...triggers.map((rest) => `kind: schedule, ${rest}`)].map((each) => `{ ${each} }`)}]`,
    { id: "digest", inputs: "{ type: object, properties: { team: { type: string, default: all } } }" },
  ),
});

test("workers with current code keep the schedules in step with a manifest, and leave pauses and others' alone", {
  tags: ["temporal"],
  timeout: 180_000,
}, async () => {
  const first = digest('cron: "0 0 29 2 *"', 'cron: "0 1 29 2 *", timezone: Asia/Tokyo, input: { team: ops }');
  const app = project({ ...first, "echo.driver.ts": imports + toolAndDriver("echo", "({ input }) => input") });
  const { taskQueue, home } = app.options;
  const client = createClient({ address, taskQueue, home });
  onTestFinished(() => client.close());
  const { schedules } = client;
  const listed = (count: number) => until(schedules.list, (all) => all.length === count);
  const serve = async (work = async () => {}) => (await createWorker(app.options)).runUntil(work);
  const [all, ops, byHand] = ["digest", "digest:2", "digest:by-hand"].map((name) => `${taskQueue}:${name}`);

  await serve();
  expect(await listed(2)).toMatchObject([
    { id: all, workflow_id: "digest", cron: "0 0 29 2 *", time_zone: "UTC", source: "manifest", overlap: "skip" },
    { id: ops, cron: "0 1 29 2 *", time_zone: "Asia/Tokyo" },
  ]);
  await schedules.pause(ops, { note: "too loud" });
  await schedules.create({ id: byHand, workflow: "digest", cron: "0 5 29 2 *" });
  await listed(3);

  app.write(digest('cron: "0 2 29 2 *", input: { team: ops }'));
  await serve(async () => {
    const { runId } = (await schedules.trigger(ops)) as { runId: string };
    expect((await client.result(runId)).outputs.result).toEqual({ team: "ops" });
  });
  const afterDeploy = await listed(2);
  expect(afterDeploy).toMatchObject([
    { id: ops, cron: "0 2 29 2 *", time_zone: "UTC", paused: true, note: "too loud" },
    { id: byHand, source: "client" },
  ]);

  // Neither a worker that restarts with the old code, nor one run of it, brings the old triggers back.
  app.write(first);
  await serve();
  expect((await app.perdure("run", ".")).code).toBe(0);
  expect(await schedules.list()).toEqual(afterDeploy);
  await expect(schedules.pause(all)).rejects.toMatchObject({ code: "unknown_schedule" });
});

const trigger = (cron: string, input = {}, workflow = "w") => ({ workflow, cron, timeZone: "UTC", input });
const [a, b] = [trigger("a", { n: 1 }), trigger("b", { n: 2 })];

test.each([
  ["changes nothing when triggers change places", [b, a], {}, []],
  ["gives a new first trigger a new id", [trigger("c"), a, b], { "q:w:3": trigger("c") }, []],
  ["knows an edited trigger by its line", [trigger("b")], { "q:w:2": trigger("b") }, ["q:w"]],
  [
    "hands no schedule to another workflow",
    [a, { ...b, workflow: "v" }],
    { "q:v": { ...b, workflow: "v" } },
    ["q:w:2"],
  ],
  ["removes all when no trigger is left", [], {}, ["q:w", "q:w:2"]],
])("pairing %s", (_, triggers, write, remove) => {
  const pairing = pairTriggers("q", triggers, new Map(Object.entries({ "q:w": a, "q:w:2": b })));
  expect([Object.fromEntries(pairing.write), pairing.remove]).toEqual([write, remove]);
});
