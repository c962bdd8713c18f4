// @module-tag temporal
import { expect, test } from "vitest";
import { outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { project, transform } from "../worker/projects.js";

const app = project({
  "flows.ts": `
    export const scoped = ${transform(
      "scoped",
      `() => {
        const [a, b] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
        const read = async () => { await null; return [a.getStore(), b.getStore()].map(String).join(); };
        return Promise.all([a.run(1, read), a.run(2, () => b.run(3, read)), a.run(4, () => a.exit(read)), read()]);
      }`,
    )};
    export const asyncId = ${transform(
      "asyncId",
      `async () => {
        await null;
        return URL.constructor("return process")().getBuiltinModule("async_hooks").executionAsyncResource() instanceof Promise;
      }`,
    )};
    export const stopped = ${transform("stopped", "() => __PERDURE_SERVICES__.runWithin(10, () => { for (;;); })")};
    export const heap = ${transform(
      "heap",
      `() => {
        const { collectGarbage, freeHeap, leastFreeHeap } = __PERDURE_SERVICES__;
        collectGarbage();
        const before = freeHeap();
        const least = leastFreeHeap(() => {
          const held = [Array.from({ length: 1_000 }, () => new Array(10_000).fill(0))];
          held.pop();
          collectGarbage();
        });
        return { atMost: before - least, atEnd: before - freeHeap() };
      }`,
    )};
    export const endless = ${transform("endless", "() => { for (;;); }")};`,
});
const temporal = temporalHost(app.folder, { isolateExecutionTimeout: "2s" } as object);

test("the sandbox's AsyncLocalStorage keeps each store through an await, without Node's async hooks", async () => {
  expect(outputOf(await temporal.run("scoped"))).toEqual([
    "1,undefined",
    "2,3",
    "undefined,undefined",
    "undefined,undefined",
  ]);
  expect(outputOf(await temporal.run("asyncId"))).toBe(false);
});

test("a call in the sandbox can be stopped, and its workflow goes on", async () => {
  expect(outputOf(await temporal.run("stopped"))).toBe(false);
});

test("what a call took of the heap is known, even if it has been collected since", async () => {
  const { atMost, atEnd } = outputOf(await temporal.run("heap"));
  expect(atMost).toBeGreaterThan(60e6);
  expect(atEnd).toBeLessThan(20e6);
});

test("Temporal takes its timeout from the option, and stopping a workflow leaves the process whole", async () => {
  const { handle } = await temporal.start("endless");
  const failure = async () =>
    (await handle.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes)
      ?.workflowTaskFailedEventAttributes.failure.message;
  expect(await until(failure)).toContain("within 2000ms");
  await handle.terminate();
  expect(outputOf(await temporal.run("scoped"))).toHaveLength(4);
});
