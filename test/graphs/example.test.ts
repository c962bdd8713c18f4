import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedModel } from "perdure/testing";
import { afterAll, expect, test, vi } from "vitest";
import { outputOf, temporalHost } from "../support/hosts.js";
import { agent, graph, tool } from "./tasks.js";

const model = await scriptedModel([]);
for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);
afterAll(() => model.close());
const host = temporalHost("examples/plan-and-report/workflow.ts");

test("the example compiles under strict settings", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "examples/plan-and-report"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

test("an agent mends its plan, the plan runs as a graph, and the report's quotes are checked", {
  tags: ["temporal"],
}, async () => {
  const folder = join(host.home, "notes");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "outage.md"), "The disk filled at 03:10.\n");
  writeFileSync(join(host.home, "private.md"), "not for the model\n");

  const pry = tool("pry", "notes.read", { folder: host.home, file: "private.md" });
  const plan = [tool("read", "notes.read", { file: "outage.md" }), pry, agent("sum", "read")];
  const cite = (observed: string) => {
    return { requirement: "Name the cause", status: "satisfied", evidence: { path: "outage.md", observed } };
  };
  const result_ir = { reconciliation: [cite("The disk filled"), cite("The network failed")] };
  model.play([
    JSON.stringify(graph([agent("a", "b"), agent("b", "a")])),
    JSON.stringify(graph(plan)),
    "A full disk.",
    JSON.stringify({ kind: "RESULT", body: "The disk filled up.", result_ir }),
  ]);

  const envelope = await host.run("plan-and-report", { question: "Why the outage?", folder }, { maxTotalCostUsd: 5 });
  expect(outputOf(envelope)).toMatchObject({ answer: "The disk filled up.", research: "failed" });
  expect(outputOf(envelope).findings).toHaveLength(1);
  expect(envelope.evidence_refs.map(({ held }) => held)).toEqual([true, false]);
  const [, repair, summary, report] = model.requests;
  expect(repair.prompt).toContain("a → b → a");
  expect(summary.prompt).toContain("The disk filled at 03:10.");
  expect(report.prompt).toContain("unknown_note");
  expect(JSON.stringify(model.requests)).not.toContain("not for the model");
});
