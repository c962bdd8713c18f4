import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { runWorkflow } from "perdure";
import { beforeEach, expect, test } from "vitest";
import { research } from "../../examples/research-agent/workflow.js";
import { useEndpoint } from "../agents/endpoint.js";
import { runPerdure } from "../server/processes.js";
import { call, calls, meeting, resultsIn, useFolder } from "./support.js";

const model = await useEndpoint();
const folder = useFolder();
const report = join(folder, "report.md");
const input = { question: "Which plan suits us?" };
process.env.RESEARCH_FOLDER = folder;
process.env.PATH = resolve("node_modules/.bin") + delimiter + process.env.PATH;
writeFileSync(join(folder, "prices.md"), "The team plan is $40.");
writeFileSync(join(folder, "limits.md"), "The team plan has ten seats.");

/** The lead asks three questions. Two researchers quote the file that they read, and the third's provider refuses it. */
beforeEach(() => {
  rmSync(report, { force: true });
  const allThere = meeting(3);
  model.play(async (request) => {
    const { prompt, messages } = request;
    const results = resultsIn(request);
    if (prompt === input.question) {
      const questions = ["prices", "limits", "support"].map((question): any => ["researcher", { question }]);
      if (messages.length === 1) return calls(...questions);
      return results.length === 3 ? call("write_file", { path: "report.md", content: results.join("\n") }) : "Team.";
    }
    await allThere();
    if (prompt === "support") return { status: 400, text: "no" };
    const file = `${prompt}.md`;
    if (results.length === 0) return call("read_text_file", { path: file });
    return JSON.stringify({ findings: [{ claim: prompt, file, quote: results[0] }], gaps: [] });
  });
});

test("the example compiles under strict settings", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "examples/research-agent"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

test("researchers read side by side, cannot write, and the lead's report is saved after approval", async () => {
  const { output } = await runWorkflow({ workflow: research, input, approve: () => !existsSync(report) });
  expect(output).toEqual({ answer: "Team.", saved: true, unanswered: [{ question: "support" }] });
  expect(readFileSync(report, "utf8")).toMatch(/is \$40[\s\S]*has ten seats/);
  expect(model.requests.find(({ prompt }) => prompt === "prices")?.tools).not.toContain("write_file");
});

test("a report that is rejected is not saved, whatever the lead says", async () => {
  const { output } = await runWorkflow({ workflow: research, input, approve: () => false });
  expect([output.saved, existsSync(report)]).toEqual([false, false]);
});

test("`perdure run` counts the researchers' cost, and waits before it writes", { tags: ["temporal"] }, async () => {
  const env = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS as string, PERDURE_TASK_QUEUE: "research-agent" };
  const flags = ["--input", JSON.stringify(input), "--max-cost", "1", "--json"];
  const example = resolve("examples/research-agent/workflow.ts");
  const { stdout, stderr } = await runPerdure(["run", example, ...flags], { cwd: folder, env });
  expect(stdout, stderr).not.toBe("");
  const { metadata } = JSON.parse(stdout);
  expect(metadata.pending).toMatchObject([{ step: "lead/write_file[3]", value: { path: "report.md" } }]);
  expect(metadata.cost_usd).toBeCloseTo(model.bill({ input: 2, output: 10 }), 9);
  expect(existsSync(report)).toBe(false);
});
