import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";
import { programs } from "./test/support/programs.js";
import { skipReporter } from "./test/support/skip-reporter.js";
import { SlowestFirst } from "./test/support/slowest-first.js";

/** Vitest would load even a file whose every test its filter skips, and a file may start a program as it loads. */
const filesTaggedAsAWhole = () =>
  readdirSync("test", { recursive: true, encoding: "utf8" })
    .map((name) => `test/${name}`)
    .filter((path) => path.endsWith(".test.ts") && /^\/\/ @module-tag /m.test(readFileSync(path, "utf8")));

export default defineConfig(({ mode }) => ({
  test: {
    include: ["test/**/*.test.ts"],
    tags: [
      ...Object.keys(programs).map((name) => ({ name, description: "Needs the program of that name." })),
      { name: "slow", description: "Needs no program, but takes too long for `npm run test:quick`." },
    ],
    // `npm run test:quick` takes the tests that have no tag.
    ...(mode === "quick" && { tagsFilter: ["!*"], exclude: filesTaggedAsAWhole() }),
    globalSetup: ["test/support/global-setup.ts"],
    runner: "test/support/runner.ts",
    reporters: ["default", skipReporter],
    // Test files start workers and servers of their own, so more at once only makes each slower.
    maxWorkers: 2,
    sequence: { sequencer: SlowestFirst },
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
}));
