import { relative } from "node:path";
import type { Reporter, TestModule } from "vitest/node";

/** Ends the report with the programs that were missing, how to get each, and the files that had tests skipped for it. */
export const skipReporter: Reporter = {
  onTestRunEnd(modules: readonly TestModule[]) {
    const missing = new Map<string, { reason: string; files: Set<string> }>();
    for (const module of modules) {
      for (const [name, reason] of Object.entries(module.meta().missingPrograms ?? {})) {
        const files = missing.get(name)?.files ?? new Set();
        missing.set(name, { reason, files: files.add(relative("test", module.moduleId)) });
      }
    }
    for (const [name, { reason, files }] of missing) {
      const lines = [`Tests did not run, because ${name} is missing: ${reason}`, `In: ${[...files].sort().join(", ")}`];
      console.log(`${lines.join("\n").replaceAll("\n", "\n  ")}\n`);
    }
  },
};
