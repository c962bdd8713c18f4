// @module-tag temporal
import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test } from "vitest";
import { perdure } from "../cli/perdure.js";
import { useQueue } from "../client/harness.js";
import { manifest } from "../manifests/project.js";
import { until } from "../support/until.js";
import { address, project, client as temporal } from "../worker/projects.js";

const { client, taskQueue, env, folder } = useQueue("clocks");
const [MINUTE, DAY] = [60_000, 86_400_000];
const year = new Date().getUTCFullYear() + 1;

/** The times at which the server would start a run, from the start of next year on. */
async function timesOf(scheduleId: string, from = Date.UTC(year, 0), to = Date.UTC(year + 1, 0)) {
  const at = (time: number) => ({ seconds: time / 1000 }) as never;
  const request = { namespace: "default", scheduleId, startTime: at(from), endTime: at(to) };
  const { startTime } = await temporal.workflowService.listScheduleMatchingTimes(request);
  return startTime.map(({ seconds }) => Number(seconds) * 1000);
}

async function created(cron: string, timeZone: string) {
  const schedule = await client.schedules.create({ id: randomUUID(), workflow: "w", cron, timeZone, paused: true });
  onTestFinished(async () => void (await client.schedules.delete(schedule.id)));
  expect(schedule).toMatchObject({ cron, time_zone: timeZone });
  expect(schedule.warning).toBeUndefined();
  return schedule.id;
}

function tally(times: number[], timeZone: string) {
  const clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
  const shown = times.map((time) => clock.format(time));
  const counts: Record<string, number> = {};
  for (const each of shown) counts[each.slice(11)] = (counts[each.slice(11)] ?? 0) + 1;
  return { counts, twice: shown.length - new Set(shown).size };
}

const days = (Date.UTC(year + 1, 0) - Date.UTC(year, 0)) / DAY;

test.for([
  ["30 1 * * *", "America/New_York", { "01:30": days }],
  ["30 2 * * *", "America/New_York", { "02:30": days - 1, "03:30": 1 }],
  ["30 2,3 * * *", "America/New_York", { "02:30": days - 1, "03:30": days }],
  ["0,30 2 * * *", "Europe/Berlin", { "02:00": days - 1, "02:30": days - 1, "03:00": 1, "03:30": 1 }],
  ["@daily", "America/Havana", { "00:00": days - 1, "01:00": 1 }],
  ["15,45 1 * * *", "Australia/Lord_Howe", { "01:15": days, "01:45": days }],
  ["30 1 1-7 NOV 7", "America/New_York", { "01:30": 1 }],
  ["30 6 * * *", "America/New_York", { "06:30": days }],
] as const)("%s in %s comes once for each time that it names", async ([cron, timeZone, counts]) => {
  expect(tally(await timesOf(await created(cron, timeZone)), timeZone)).toEqual({ counts, twice: 0 });
});

/** Midnight in New York, before the clocks go back. */
function november(inYear = year) {
  const first = new Date(Date.UTC(inYear, 10, 1, 4));
  return Number(first) + ((7 - first.getUTCDay()) % 7) * DAY;
}

const minutesIntoNight = async (id: string, night = november()) =>
  (await timesOf(id, night, night + 200 * MINUTE)).map((time) => (time - night) / MINUTE);

test("a repeated time comes at its first occurrence, decades on too, and an hourly line keeps its pace", async () => {
  const daily = await created("30 1 * * *", "America/New_York");
  expect(await minutesIntoNight(daily)).toEqual([90]);
  expect(await minutesIntoNight(daily, november(year + 28))).toEqual([90]);
  expect(await minutesIntoNight(await created("30 * * * *", "America/New_York"))).toEqual([30, 90, 150]);
  expect(await minutesIntoNight(await created("* 1 * * *", "America/New_York"))).toHaveLength(60);
});

/** Writes a schedule as Perdure 0.1.0 did. */
const plainSchedule = (scheduleId: string, taskQueue: string, memo: string) =>
  temporal.schedule.create({
    scheduleId,
    spec: { cronExpressions: ["30 1 * * *#30 1 * * *"], timezone: "America/New_York" },
    action: { type: "startWorkflow", workflowType: "nightly", taskQueue, args: [{}] },
    state: { paused: true },
    memo: { [memo]: { v: 1 } },
  });

test("the command line warns of an older schedule that would run twice", async () => {
  const id = randomUUID();
  const handle = await plainSchedule(id, taskQueue, "perdure.schedule");
  onTestFinished(() => handle.delete());
  await until(async () => (await client.schedules.list()).some((schedule) => schedule.id === id));
  expect((await perdure(["schedule", "list"], { env, cwd: folder })).stderr).toContain(`${id}: it runs twice`);
});

test("a worker rewrites an older schedule of a manifest's trigger, which stays paused", async () => {
  const steps = `steps: [{ id: ask, kind: approval, prompt: Go, approvers: [{ role: ops }] }]
triggers: [{ kind: schedule, cron: "30 1 * * *", timezone: America/New_York }]`;
  const app = project({ "WORKFLOW.md": manifest(steps, { id: "nightly" }) });
  const { taskQueue, home } = app.options;
  const own = createClient({ address, taskQueue, home });
  const id = `${taskQueue}:nightly`;
  const handle = await plainSchedule(id, taskQueue, "perdure.trigger");
  onTestFinished(() => handle.delete().then(own.close));
  expect(await minutesIntoNight(id)).toEqual([90, 150]);
  await until(async () => (await own.schedules.list()).length);

  const worker = await createWorker(app.options);
  await worker.runUntil(() => until(async () => (await minutesIntoNight(id)).length === 1));
  expect(await own.schedules.list()).toMatchObject([{ id, cron: "30 1 * * *", paused: true }]);
});
