import { defineConfig } from "vitest/config";
import { programs } from "./test/support/programs.js";
import { SpreadHeavyFiles } from "./test/support/sequencer.js";
import { skipReporter } from "./test/support/skip-reporter.js";
import { isTaggedAsAWhole, mayHaveTags, testFiles } from "./test/support/test-files.js";

export default defineConfig(({ mode }) => ({
  test: {
    include: ["test/**/*.test.ts"],
    tags: [
      ...Object.keys(programs).map((name) => ({ name, description: "Needs the program of that name." })),
      { name: "slow", description: "Needs no program, but takes too long for `npm run test:quick`." },
    ],
    // Each test is in just one of these two modes.
    ...(mode === "quick" && { tagsFilter: ["!*"], exclude: testFiles().filter(isTaggedAsAWhole) }),
    ...(mode === "tagged" && { tagsFilter: ["*"], exclude: testFiles().filter((path) => !mayHaveTags(path)) }),
    // Node loads the built package itself, as it does for users. Vite's transform would cost each file a second or two.
    // `vi.mock` reaches only the imports of the modules that are listed as inline.
    server: {
      deps: { external: [/\/dist\//], inline: [/\/dist\/(worker\/deploys\/other-versions|http\/shared-streams)\.js/] },
    },
    globalSetup: ["test/support/global-setup.ts"],
    runner: "test/support/runner.ts",
    reporters: ["default", skipReporter],
    // A file waits for much of its time, on timers and round trips, so it takes four to keep two cores busy.
    maxWorkers: 4,
    sequence: { sequencer: SpreadHeavyFiles },
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
}));
