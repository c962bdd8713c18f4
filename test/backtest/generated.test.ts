// @module-tag temporal
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { buildWorkflow, operator } from "../engine/fixtures/generated.js";
import { callsOf } from "../engine/fixtures/probe.js";
import { sampleShapes } from "../engine/shapes.js";
import { temporalHost } from "../support/hosts.js";
import { backtestsOn } from "./past-runs.js";

const { BACKTEST_SEED = 15, BACKTEST_CASES = 16 } = process.env;
// Every other workflow lets work that runs side by side fail too, so that timing decides what is cut short.
const cases = sampleShapes(Number(BACKTEST_SEED), Number(BACKTEST_CASES)).map((shapes, n) => ({
  args: [`generated-${n}`, shapes, { racy: n % 2 === 1 }] as const,
  // Every third is cancelled, if it gets so far.
  cancelAtCall: n % 3 === 2 ? 1 + (n % 4) : Infinity,
}));

const folder = mkdtempSync(join(tmpdir(), "perdure-backtest-"));
afterAll(() => rmSync(folder, { recursive: true }));
writeFileSync(
  join(folder, "generated.ts"),
  [
    `import { buildWorkflow } from ${JSON.stringify(join(import.meta.dirname, "../engine/fixtures/generated.ts"))};`,
    ...cases.map(({ args }, n) => `export const w${n} = buildWorkflow(...${JSON.stringify(args)});`),
  ].join("\n"),
);
const temporal = temporalHost(folder);
const backtest = backtestsOn(temporal);
const statuses: string[] = [];

test.concurrent.for(cases)(
  "$args.0 is the same under its own code, and no call is made",
  async ({ args, cancelAtCall }) => {
    const run = await temporal.start(args[0], 1);
    const decide = operator();
    await run.until(({ metadata, timestamps }) => {
      void (async () => {
        if (callsOf(run.id).length >= cancelAtCall) await run.cancel().catch(() => {});
        for (const decision of decide(metadata.pending ?? [])) await run.approve(decision).catch(() => {});
      })();
      return timestamps.ended_at;
    });
    statuses.push((await run.result()).status);
    const calls = callsOf(run.id).length;

    const verdict = await backtest.one(buildWorkflow(...args), run.id);
    expect(verdict).toEqual({ run_id: run.id, workflow_id: args[0], verdict: "same" });
    expect(callsOf(run.id).length).toBe(calls);
  },
);

test("some of the generated runs have failed, and some have succeeded", () => {
  for (const wanted of ["failed", "succeeded"])
    expect(statuses.filter((status) => status === wanted).length).toBeGreaterThanOrEqual(3);
});
