// Runs at the sizes that the manual promises. Each checks its result, and the largest history that it leaves.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { LARGE_REPLIES } from "../dist/client/connection.js";
import { createClient } from "../dist/client/index.js";
import { startEngine } from "./engine-process.mjs";
import { events } from "./events.mjs";
import { figure, median, table, times } from "./report.mjs";

const MiB = 1024 * 1024;

async function timed(work) {
  const start = performance.now();
  return [await work(), performance.now() - start];
}

async function until(client, runId, holds) {
  for (const deadline = Date.now() + 900_000; Date.now() < deadline; await sleep(500)) {
    const envelope = await client.status(runId);
    assert.ok(envelope.timestamps.ended_at === undefined, envelope.error.message);
    if (holds(envelope)) return envelope;
  }
  throw new Error(`${runId} never came to ${holds}`);
}

/** Each case returns its run's id, its title and its findings. */
const cases = {
  async million({ run, worker }) {
    const small = [];
    for (let repeat = 0; repeat < 3; repeat++)
      small.push((await timed(() => run("fanOut-batch", 10_000, 10_000)))[1] / 10_000);
    const [runId, ms] = await timed(() => run("fanOut-batch", 1_000_000, 1_000_000));
    const peak = (await worker.current.time()).peakBytes;
    return [
      runId,
      "Map of 1,000,000, batched",
      `${figure(ms / 1e6)} ms an item, ${times(ms / 1e6 / median(small))} that at 10,000; worker's peak ${figure(peak / MiB)} MiB`,
    ];
  },

  async activities({ run }) {
    const [runId, ms] = await timed(() => run("fanOut-activity", 20_000, 20_000));
    return [runId, "Map of 20,000 activities", `${figure(ms / 20_000)} ms an item`];
  },

  async loop({ client }) {
    const { runId } = await client.start("loop", 20_000);
    const { times: marks, done } = (await client.result(runId)).outputs.result;
    assert.equal(done, 20_001);
    const [first, last] = [marks[1] - marks[0], marks.at(-1) - marks.at(-2)];
    return [
      runId,
      "Loop of 20,000 calls",
      `${figure((marks.at(-1) - marks[0]) / 20_000)} ms a call; the last thousand take ${times(last / first)} the first`,
    ];
  },

  async gather({ client, temporal, worker }) {
    const park = async (pages) => {
      const before = (await worker.current.time()).cpuMs;
      const { runId } = await client.start("gather", pages);
      // Queries cost the worker time, so the wait asks the server.
      const isParked = async () =>
        (await temporal.workflow.getHandle(runId).describe()).searchAttributes.PerdureStatus?.[0] ===
        "approval_required";
      while (!(await isParked())) await sleep(200);
      return { runId, cpuMs: (await worker.current.time()).cpuMs - before };
    };
    await park(300);
    const cpuMs = async (pages) =>
      median([await park(pages), await park(pages), await park(pages)].map(({ cpuMs }) => cpuMs));
    const [few, many] = [await cpuMs(30), await cpuMs(300)];
    const { runId } = await park(3_000);
    await worker.restart();
    const [{ outputs }, ms] = await timed(async () => {
      await client.approve(runId, { approved: true });
      return client.result(runId);
    });
    assert.equal(outputs.result, 300_000);
    return [
      runId,
      "Gathering 3,000 pages of 100 rows, then a gate",
      `ends ${figure(ms / 1_000)} s after its approval, on a new worker; 300 pages take ${times(many / few)} the CPU of 30`,
    ];
  },

  async lookups({ run }) {
    return [await run("lookups", 4_000, 4_000), "Map of 4,000 searches of 50,000 rows, in selectors", ""];
  },

  async pages({ run, worker }) {
    const peakAfter = async (count) => [await run("pages", count, 2_000_000), (await worker.current.time()).peakBytes];
    const [[, few], [runId, many]] = [await peakAfter(80), await peakAfter(320)];
    return [runId, "Loop that reads 320 values of 2 MB", `the worker's peak is ${times(many / few)} that after 80`];
  },

  async rows({ client }) {
    const { runId } = await client.start("rows", 4_600_000);
    const { outputs, error } = await client.result(runId);
    assert.equal(outputs.result, 4_600_000, error.message);
    return [runId, "A selector reads 4,600,000 rows, which are 190 MB", ""];
  },

  events,

  async value({ client }) {
    const { runId } = await client.start("huge", 100_000_000);
    const { outputs, error } = await client.result(runId);
    assert.ok(outputs.result === "x".repeat(100_000_000), error.message);
    return [runId, "100 MB through a tool, a map, a subworkflow and out", ""];
  },

  wide: async ({ run }) => [await run("wide", null, 300 * 60_000), "300 concurrent steps of 60 KB", ""],

  async parked({ client, temporal }) {
    const { runId } = await client.start("parked", 100_000);
    await until(client, runId, ({ steps }) => steps[0]?.counts?.succeeded === 99_999);
    await client.approve(runId, { approved: true });
    assert.equal((await client.result(runId)).outputs.result, 100_000);
    return [
      runId,
      "Map of 100,000 batched two-second calls, with a cap of 3,000 and one item parked",
      `the other 99,999 end before it is approved, ${figure(await meanCallsInFlight(temporal, runId))} at a time on average`,
    ];
  },

  async gates({ client, worker, temporal }) {
    const { runId } = await client.start("gates", 1_000);
    await until(client, runId, ({ metadata }) => metadata.pending_count === 1_000);
    await worker.restart();
    const { metadata } = await until(client, runId, ({ metadata }) => metadata.pending?.length === 1_000);
    const [, queryMs] = await timed(() => temporal.workflow.getHandle(runId).query("result"));
    const waiting = metadata.pending.values();
    const approveAll = async () => {
      for (const { step } of waiting)
        assert.equal((await client.approve(runId, { approved: true, step })).outcome, "taken");
    };
    const [, ms] = await timed(() => Promise.all(Array.from({ length: 8 }, approveAll)));
    assert.equal((await client.result(runId)).outputs.result, 1_000);
    const calls = (await historiesOf(temporal, runId))
      .flat()
      .filter((event) => event.activityTaskScheduledEventAttributes?.activityType.name === "increment");
    assert.equal(calls.length, 1_000);
    return [
      runId,
      "1,000 open gates, across a killed worker",
      `\`result\` answers in ${figure(queryMs)} ms; ${figure(ms / 1_000)} ms an approval, eight at a time`,
    ];
  },
};

/** Returns how many calls were scheduled and not yet ended, averaged over time. */
async function meanCallsInFlight(temporal, runId) {
  const changes = (await historiesOf(temporal, runId)).flatMap((events) => {
    const sizes = new Map();
    return events.flatMap((event) => {
      const at = Number(event.eventTime.seconds) + event.eventTime.nanos / 1e9;
      const completed = event.activityTaskCompletedEventAttributes;
      if (completed) return [[at, -sizes.get(String(completed.scheduledEventId))]];
      if (!event.activityTaskScheduledEventAttributes) return [];
      const size = 1 + Number(/ and (\d+) more/.exec(String(event.userMetadata.summary.data))?.[1] ?? 0);
      sizes.set(String(event.eventId), size);
      return [[at, size]];
    });
  });
  // The last two are the start and the end of the parked item's own call.
  const times = changes.sort(([a], [b]) => a - b).slice(0, -2);
  let [inFlight, callSeconds] = [0, 0];
  for (const [index, [at, change]] of times.entries()) {
    inFlight += change;
    assert.ok(inFlight < 3_000, "the cap was passed");
    callSeconds += inFlight * ((times[index + 1]?.[0] ?? at) - at);
  }
  return callSeconds / (times.at(-1)[0] - times[0][0]);
}

async function workflowsOf(temporal, runId) {
  const all = [];
  for await (const info of temporal.workflow.list({ query: `PerdureRoot = '${runId}'` })) all.push(info);
  return all;
}

async function historiesOf(temporal, runId) {
  const handles = (await workflowsOf(temporal, runId)).map((each) =>
    temporal.workflow.getHandle(each.workflowId, each.runId),
  );
  return Promise.all(handles.map(async (handle) => (await handle.fetchHistory()).events));
}

export const largeCases = Object.keys(cases);

export async function atSize(settings, names) {
  const client = createClient(settings);
  const connection = await Connection.connect({ ...settings, channelArgs: LARGE_REPLIES });
  const temporal = new Client({ connection });
  const worker = {
    async restart() {
      await this.current?.stop();
      this.current = await startEngine("perdure", settings);
    },
  };
  const run = async (workflow, input, expected) => {
    const { runId } = await client.start(workflow, input);
    const { outputs, error } = await client.result(runId);
    assert.equal(outputs.result, expected, error.message);
    return runId;
  };

  const row = table("Run", "Seconds", "Found", "Workflows", "Largest history");
  try {
    for (const name of names) {
      await worker.restart();
      const [runId, what, found] = await cases[name]({ client, temporal, worker, run });
      const { started_at, ended_at } = (await client.status(runId)).timestamps;
      const all = await Promise.all(
        (await workflowsOf(temporal, runId)).map(({ workflowId, runId }) =>
          temporal.workflow.getHandle(workflowId, runId).describe(),
        ),
      );
      const [events, bytes] = ["historyLength", "historySize"].map((key) => Math.max(...all.map((info) => info[key])));
      row(
        what,
        figure((Date.parse(ended_at) - Date.parse(started_at)) / 1_000),
        found,
        all.length,
        `${events.toLocaleString("en")} events, ${(bytes / MiB).toFixed(1)} MiB`,
      );
      assert.ok(
        all.length > 0 && events <= 10_000 && bytes <= 10 * MiB,
        "a history has passed 10,000 events or 10 MiB",
      );
    }
  } finally {
    await worker.current?.stop();
    await Promise.all([client.close(), connection.close()]);
  }
}
