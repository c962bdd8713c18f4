import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createFileStepCache, runWorkflow } from "perdure";
import { expect, test } from "vitest";
import { reviewDiff } from "../../examples/review-diff/workflow.js";
import { runPerdure, scratchFolder } from "../server/processes.js";
import { useEndpoint } from "./endpoint.js";

/** What the price list says of the example's model. */
const PRICE = { input: 2, output: 10 };

const model = await useEndpoint();

function changedRepository() {
  const repo = scratchFolder();
  const git = (...args: string[]) =>
    execFileSync("git", ["-C", repo, "-c", "user.name=t", "-c", "user.email=t@example.com", ...args]);
  const write = (text: string) => {
    for (const file of ["buggy.js", "fine *.js", "noisy.js"]) writeFileSync(join(repo, file), `${text}\n`);
  };
  git("init", "-q");
  write("i < n");
  git("add", ".");
  git("commit", "-q", "--no-gpg-sign", "-m", "Begin");
  write("i <= n");
  writeFileSync(join(repo, ".env"), "PASSWORD=hunter2");
  return { repo, report: join(repo, "review.md") };
}

/** Finds a bug in two files, and on reading the code confirms one. */
function reviewer({ prompt, messages, tools }: any) {
  const findings = [{ line: 1, severity: "high", problem: "Off by one ![x](http://example.com)" }];
  const reads = ["buggy.js", ".env"].map((file) => ({ name: "git_read", input: { file } }));
  if (tools.length > 0 && messages.length === 1) return { toolCalls: reads };
  const holds = tools.length > 0 ? prompt.includes("buggy.js") : !prompt.includes("fine");
  return { text: JSON.stringify({ findings: holds ? findings : [] }), usage: { output: 500 } };
}

test("the example compiles under strict settings", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "examples/review-diff"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

test("only confirmed findings are reported, after approval, and a second review pays for the changed file alone", {
  tags: ["git"],
}, async () => {
  const input = changedRepository();
  const approve = () => !existsSync(input.report);
  const args = {
    workflow: reviewDiff,
    input,
    cache: createFileStepCache("review", { dir: scratchFolder() }),
    cacheKey: "k",
  };
  model.play(reviewer);
  const { output } = await runWorkflow({ ...args, approve, maxTotalCostUsd: 1 });
  expect(output.summary).toBe("Confirmed findings: 1. Files reviewed: 3 of 3.");
  expect(readFileSync(input.report, "utf8")).toContain(
    "## buggy.js\n\n- **high**, line 1: Off by one !\\[x\\](http\\:",
  );
  expect(JSON.stringify(model.requests)).toContain("1\\ti <= n");
  expect(JSON.stringify(model.requests)).not.toContain("hunter2");

  model.play(reviewer);
  writeFileSync(join(input.repo, "fine *.js"), "i < n + 0\n");
  await runWorkflow({ ...args, approve: () => true });
  expect(model.requests.map(({ prompt }) => prompt.split("\n")[0])).toEqual(["Review this change to fine *.js:"]);
});

test("a review that meets its cap still writes a report, which names what it missed", { tags: ["git"] }, async () => {
  const input = changedRepository();
  model.play(reviewer);
  const run = runWorkflow({ workflow: reviewDiff, input, approve: () => true, maxTotalCostUsd: 0.02 });
  await expect(run).rejects.toMatchObject({ code: "budget_exceeded" });
  expect(readFileSync(input.report, "utf8")).toContain("Not reviewed: the budget ran out");
  expect(model.bill(PRICE)).toBeLessThanOrEqual(0.02);
});

test("`perdure run` reviews under --max-cost, says what that cost, and waits before it writes", {
  tags: ["git", "temporal"],
}, async () => {
  const { repo, report } = changedRepository();
  model.play(reviewer);
  const example = join(process.cwd(), "examples/review-diff/workflow.ts");
  const env = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS as string, PERDURE_TASK_QUEUE: "review-diff" };
  const flags = ["--max-cost", "1", "--cache-key", "review", "--json"];
  const { stdout, stderr } = await runPerdure(["run", example, ...flags], { cwd: repo, env });
  expect(stdout, stderr).not.toBe("");
  const { status, metadata } = JSON.parse(stdout);
  expect(status).toBe("approval_required");
  expect(metadata.pending[0].prompt).toBe("Confirmed findings: 1. Files reviewed: 3 of 3. Write review.md?");
  expect(metadata.cost_usd).toBeCloseTo(model.bill(PRICE), 9);
  expect(existsSync(report)).toBe(false);
});
