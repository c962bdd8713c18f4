import { defineConfig } from "vitest/config";
import { SlowestFirst } from "./test/support/slowest-first.js";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    // Test files start workers and servers of their own, so more at once only makes each slower.
    maxWorkers: 2,
    sequence: { sequencer: SlowestFirst },
    // Real servers and processes on shared cores. The report marks a test that needed its second try.
    retry: process.env.CI ? 1 : 0,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
