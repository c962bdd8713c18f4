// @module-tag temporal
import { createWorker } from "perdure/worker";
import { expect, test } from "vitest";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";

const server = temporalServer();
const { address, taskQueue, home } = server;

type TemporalRun = Awaited<ReturnType<typeof server.start>>;

async function withWorker<T>(work: () => Promise<T>) {
  const paths = [`${import.meta.dirname}/workflows.ts`];
  const worker = await createWorker({ paths, connection: { address }, taskQueue, home });
  const running = worker.run();
  try {
    return await work();
  } finally {
    worker.shutdown();
    await running;
  }
}

const hasFired = async (run: TemporalRun) =>
  (await run.handle.fetchHistory()).events?.some((event) => event.timerFiredEventAttributes);

/** Leaves runs at their gates with no worker. If the worker was too slow to stop before a timer fired, they get more time. */
async function leftWaiting(ms: number): Promise<TemporalRun[]> {
  const runs = await withWorker(() =>
    Promise.all(
      ["together", "together-at-gate", "together-with-event"].map(async (id) => {
        const run = await server.start(id, ms);
        await run.until(({ metadata, timestamps }) => metadata.pending_count || timestamps.ended_at);
        return run;
      }),
    ),
  );
  return (await Promise.all(runs.map(hasFired))).includes(true) ? leftWaiting(ms * 2) : runs;
}

test("an answer and a timeout that reach a run in one task have one winner, and a replay finds the same", async () => {
  const runs = await leftWaiting(4_000);
  for (const [index, run] of runs.entries()) {
    await until(() => hasFired(run), Boolean, 60_000);
    await (index === 2 ? run.resume({ event: "paid", payload: 7 }) : run.approve({ approved: true, who: "ann" }));
  }
  const results = await withWorker(() => Promise.all(runs.map((run) => run.result())));
  const [raced, gated, evented] = results.map(outputOf);
  expect(raced).toMatchObject({ winner: "answer", output: { who: "ann" } });
  expect(results[0]?.steps.find(({ id }) => id === "race/late/wait")?.status).toBe("cancelled");
  expect([
    ["ann", true],
    ["timeout", false],
  ]).toContainEqual([gated.who, gated.approved]);
  // The event is used once: by the race, or else by the step after it.
  expect([
    ["answer", "none"],
    ["late", 7],
  ]).toContainEqual(evented);

  // A new worker answers a query by replaying the history.
  const replayed = await withWorker(() => Promise.all(runs.map((run) => run.status())));
  expect(replayed.map(({ outputs, steps }) => [outputs, steps])).toEqual(
    results.map(({ outputs, steps }) => [outputs, steps]),
  );
});
