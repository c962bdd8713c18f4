import type { RunVerdict } from "perdure/testing";
import { expect, test } from "vitest";
import { backtestLines } from "../../dist/cli/view/backtest-lines.js";

test("the costs that are compared leave out an agent step that was stopped, and one that is new", () => {
  const answered = (cost_usd: number) => ({ status: "succeeded", output: { text: "Yes." }, cost_usd }) as const;
  const agents: RunVerdict["agents"] = [
    { step: "whole", before: answered(0.02), after: answered(0.03) },
    { step: "new", after: answered(0.01) },
    { step: "stopped", before: answered(0.5), after: { status: "incomplete", cost_usd: 0.001 } },
  ];
  const lines = backtestLines({ runs: [{ run_id: "a", verdict: "diverged", agents }], cost_usd: 0.041 });
  expect(lines).toContain("The backtest has spent $0.0410. 1 agent step answered both times: $0.0200 → $0.0300.");
});

test("a step that is no longer taken is shown even if the output differs too", () => {
  const differences = [{ path: "total", before: 1, after: 2 }];
  const changed = { verdict: "changed", change: "output", reason: "the output differs", differences } as const;
  const runs: RunVerdict[] = [
    { run_id: "a", ...changed, unused_steps: ["send"] },
    { run_id: "b", ...changed },
  ];
  expect(backtestLines({ runs }).slice(1)).toEqual([
    expect.stringMatching(/total: 1 → 2 {3}no longer taken: send .*\(a\)/),
    expect.stringMatching(/total: 1 → 2 \W*\(b\)/),
  ]);
});
