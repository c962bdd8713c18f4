// How long tsc takes over a workflow that is written with the builder.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createJiti } from "jiti";
import { figure, table, times } from "./report.mjs";

export async function typeChecking() {
  const jiti = createJiti(import.meta.url);
  const { longWorkflow } = await jiti.import("../test/builder/long-workflow.ts");
  const { compile } = await jiti.import("../test/support/compile.ts");
  const fixtures = readFileSync(new URL("../test/builder/fixtures.ts", import.meta.url), "utf8");
  const seconds = (steps) => {
    const start = performance.now();
    assert.deepEqual(compile({ "fixtures.ts": fixtures, "long.ts": longWorkflow(steps) }), []);
    return (performance.now() - start) / 1_000;
  };
  const [one, hundred] = [1, 100].map(seconds);
  table("Type-checking", "1 step, s", "100 steps, s", "Ratio")(
    "`tsc --strict`",
    figure(one),
    figure(hundred),
    times(hundred / one),
  );
}
