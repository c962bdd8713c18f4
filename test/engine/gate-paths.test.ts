import { checkReplay } from "perdure/testing";
import { expect, test } from "vitest";
import { gatePathProblem } from "../../dist/definition/gate-paths.js";
import { both, compute, each, flow, gate, group, probe, sub } from "./fixtures/probe.js";

const recursive = flow("again", gate("ask"));
recursive.steps.push({ kind: "subworkflow", id: "deeper", workflow: recursive });

const workflow = flow(
  "all",
  probe("pay", {}, { catch: { steps: [gate("mend")] }, compensate: probe("refund") }),
  gate("ok", { onReject: [gate("appeal")] }),
  gate("a/b (c)"),
  compute("sum", () => 1),
  { kind: "suspend", id: "wait", on: ["paid"] },
  { kind: "branch", id: "if", cond: () => true, then: [gate("yes")], otherwise: [gate("no")] },
  { kind: "loop", id: "poll", while: () => true, maxIterations: 9, body: [group("g", gate("review"))] },
  both([gate("l")], [sub("s", [gate("r")])]),
  each(2, () => gate("any")),
  { kind: "agent", id: "think", adapter: "a/b", prompt: "" },
  { kind: "graph", id: "plan", graph: () => ({}) },
  sub("routed", [gate("back", { "~next": () => "back" })]),
  { kind: "subworkflow", id: "tree", workflow: recursive },
);

test.for([
  "ok",
  "ok/appeal",
  "a%2Fb (c)",
  "pay",
  "pay/mend",
  "pay/refund",
  "if/no",
  "poll[3]/g/review",
  "both/left/l",
  "both/right/s/r",
  "each[7]/what/ever",
  "think/search[0]",
  "plan/task",
  "routed/back~2",
  "tree/deeper/deeper/ask",
])("a decision for %s may find its gate", (path) => {
  expect(gatePathProblem(workflow, "approval", path)).toBeUndefined();
});

test.for([
  "okk",
  "",
  "ok/",
  "ok~2",
  "sum",
  "wait",
  "no",
  "poll/g/review",
  "poll[3]/g/reveiw",
  "both/l",
  "both/left/s/r",
  "each/any",
  "each[7]",
  "plan",
  "tree/askk",
])("a decision for %j never can", (path) => {
  expect(gatePathProblem(workflow, "approval", path)).toContain(`no step "${path}" that takes a decision`);
});

test("the choices are the steps that take that kind of answer, with the gates first", () => {
  expect(gatePathProblem(workflow, "suspend", "ok")).toMatch(/may: wait, each\[n]\/…, think, think\/…, plan\/…, tree/);
  expect(gatePathProblem(workflow, "approval", "okk")).toMatch(/may: pay\/mend, ok, .*poll\[n]\/g\/review, .*, pay, /);
});

test("a definition that is yet to be checked throws nothing", () => {
  const wrong = flow("wrong", null, { kind: "none" }, { kind: "group", id: "g" }, { kind: "subworkflow", id: "s" });
  expect(gatePathProblem(wrong, "approval", "g/ok")).toContain("Steps that may: none");
});

test("a history in which an event for a misspelt step was held still replays", async () => {
  const paths = [`${import.meta.dirname}/fixtures/misspelt-step.ts`];
  const histories = `${import.meta.dirname}/../histories/misspelt-step.json`;
  expect(await checkReplay({ paths, histories })).toEqual({ replayed: 1 });
});
