// @module-tag temporal
import { expect, test } from "vitest";
import { outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { project, transform } from "../worker/projects.js";

const app = project({
  "flows.ts": `
    export const compiled = ${transform(
      "compiled",
      `async () => {
        const [real, sources] = [Function, []];
        globalThis.Function = (source) => sources.push(source) && real(source);
        await Promise.resolve();
        Promise.constructor("return 1");
        globalThis.Function = real;
        return sources;
      }`,
    )};
    export const parked = { id: "parked", steps: [{ kind: "approval", id: "gate", prompt: "Go?" }] };
    export const stray = ${transform("stray", "() => 1")};
    // A selector's rejection would be ignored. This module is evaluated for each run.
    if (globalThis.__TEMPORAL_ACTIVATOR__?.info?.workflowType === "stray") Promise.reject(new Error("nobody waits"));`,
});
const temporal = temporalHost(app.folder);

test("Temporal compiles no function for a promise, while other sources still compile", async () => {
  expect(outputOf(await temporal.run("compiled"))).toEqual(["return 1"]);
});

test("Temporal records no stack for a promise", async () => {
  const run = await temporal.start("parked");
  await run.gates("gate");
  expect(await run.handle.query("__stack_trace")).toBe("");
});

test("Temporal still blames an unhandled rejection on its own run", async () => {
  const { handle } = await temporal.start("stray");
  const failure = async () =>
    (await handle.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes)
      ?.workflowTaskFailedEventAttributes.failure.message;
  expect(await until(failure, Boolean)).toContain("nobody waits");
  await handle.terminate();
});
