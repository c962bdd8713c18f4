import { setTimeout as sleep } from "node:timers/promises";
import { runWorkflow } from "perdure";
import { expect, test } from "vitest";
import { ask, CLAUDE, useEndpoint } from "../agents/endpoint.js";
import { until } from "../support/until.js";
import { callLog } from "./call-log.js";
import { calls, type Orders } from "./fixtures/limited.js";

const model = await useEndpoint();
const run = (input: Orders, args: object = {}) => runWorkflow({ workflow: calls, input, ...args });

test("the runs of one process share a tool's limit, and waiting does not count against a timeout", async () => {
  const { log, starts, mostAtOnce } = callLog();
  await Promise.all([1, 2, 3].map(() => run({ tool: "narrow", log, count: 40, ms: 50, step: { timeoutMs: 1_500 } })));
  expect([starts().length, mostAtOnce()]).toEqual([120, 3]);
});

test("the config's limits replace a tool's own", async () => {
  const { log, mostAtOnce } = callLog();
  await run(
    { tool: "narrow", log, count: 10, ms: 100, together: 5 },
    { config: { limits: { narrow: { concurrency: 5 } } } },
  );
  expect(mostAtOnce()).toBe(5);
});

test("the config limits an adapter's calls", async () => {
  let [running, most] = [0, 0];
  model.play(async () => {
    most = Math.max(most, ++running);
    await until(() => most >= 2);
    // A third call, if the limit let one through, would arrive while this reply takes its time.
    await sleep(200);
    running--;
    return "ok";
  });
  const config = { limits: { [CLAUDE]: { concurrency: 2 } } };
  const envelopes = await Promise.all(Array.from({ length: 6 }, () => ask({}, { config })));
  expect(envelopes.map(({ status }) => status)).toEqual(Array(6).fill("succeeded"));
  expect(most).toBe(2);
});

test("a cancelled run's waiting calls never start, and its permit returns", async () => {
  const { log, starts } = callLog();
  const cancel = new AbortController();
  const cancelled = run({ tool: "single", log, count: 5, ms: 500_000 }, { signal: cancel.signal });
  await until(() => starts()[0]);
  cancel.abort();
  await expect(cancelled).rejects.toMatchObject({ code: "cancelled" });
  await run({ tool: "single", log, count: 1, ms: 0 });
  expect(starts()).toHaveLength(2);
});

test.for([{ concurrency: 0 }, { ratePerSecond: -1 }, { rate: 5 }])("the limits %o fail at once", async (free) => {
  const failed = run({ tool: "free", log: callLog().log, count: 1, ms: 0 }, { config: { limits: { free } } });
  await expect(failed).rejects.toThrow(new RegExp(`limits.*${Object.keys(free)[0]}`));
});
