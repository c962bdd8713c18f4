// @module-tag slow
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchFolder, startNode } from "../server/processes.js";

/** Runs two files with no program to be had. One starts a worker as it loads, and the other tags only some tests. */
async function runWithoutPrograms(CI: string, ...flags: string[]) {
  const env = { CI, NO_COLOR: "1", PATH: scratchFolder(), XDG_CACHE_HOME: scratchFolder(), PERDURE_TEMPORAL_CLI: "" };
  const files = ["test/observe/stream.test.ts", "test/engine/retry.test.ts"];
  const { exited, output } = startNode(["node_modules/vitest/vitest.mjs", "run", ...files, ...flags], { env });
  return { code: await exited, report: output.stdout + output.stderr, cache: readdirSync(env.XDG_CACHE_HOME) };
}

test("tests whose program is missing are skipped, the others run, and the report says how to get it", async () => {
  const { code, report } = await runWithoutPrograms("");
  expect(report).toMatch(/Test Files +1 passed \| 1 skipped/);
  const [passed, skipped, all] = (/Tests +(\d+) passed \| (\d+) skipped \((\d+)\)/.exec(report) ?? [])
    .slice(1)
    .map(Number);
  expect(passed + skipped, report).toBe(all);
  expect(report).toMatch(
    /because temporal is missing.*`npm start`.*In: engine\/retry.test.ts, observe\/stream.test.ts/s,
  );
  expect(code).toBe(0);
});

test("in CI, a file with a test whose program is missing fails", async () => {
  const { code, report } = await runWithoutPrograms("true");
  expect(report).toMatch(/Test Files +2 failed/);
  expect(report).toContain("CI may not skip a test for a missing program: temporal");
  expect(code).toBe(1);
});

test("a quick run takes the tests that have no tag, and tries to install nothing", async () => {
  const { code, report, cache } = await runWithoutPrograms("true", "--mode", "quick");
  expect(report).toMatch(/Test Files +1 passed \(1\)/);
  expect([code, cache]).toEqual([0, []]);
});

test("every file is in the quick run or the tagged run, and a file with both kinds of test is in both", async () => {
  const listed = async (mode: string) => {
    const args = ["node_modules/vitest/vitest.mjs", "list", "--filesOnly", "--mode", mode];
    const { exited, output } = startNode(args);
    await exited;
    return output.stdout.trim().split("\n");
  };
  const [quick, tagged, all] = await Promise.all(["quick", "tagged", "test"].map(listed));
  expect(new Set([...quick, ...tagged])).toEqual(new Set(all));
  expect([quick, tagged].map((files) => files.includes("test/engine/retry.test.ts"))).toEqual([true, true]);
});
