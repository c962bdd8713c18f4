import { defineWorkflow, runWorkflow, workflow } from "perdure";
import { testRun } from "perdure/testing";
import { expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import { deliveryLine } from "../../dist/cli/delivery.js";
import { answerCommand, gateLines } from "../../dist/cli/view/gate-lines.js";
import { personKey, senderProblem } from "../../dist/contracts/approvers.js";
import { approvalKind } from "../../dist/definition/kinds/approval.js";
import { flow, gate, probe, probeTool } from "../engine/fixtures/probe.js";
import * as flows from "./fixtures/quorum.js";

test.for([
  ["ann lee", "\tAnn \u00a0Lee "],
  ["zoë", "ZOE\u0308"],
  ["strauß", "STRAUSS"],
  ["strauß", "STRAUẞ"],
  ["οδυσσεύς", "ΟΔΥΣΣΕΎΣ"],
  ["ann", "ａ\u00adｎ\u200dｎ"],
])("%j and %j are one person", ([a, b]) => expect(personKey(a!)).toBe(personKey(b!)));

test("names that differ by a letter or an accent are different people", () => {
  expect(new Set(["zoe", "zoë", "zo e", "zoey"].map(personKey)).size).toBe(4);
});

test("an entry that is marked as a role admits the role, and no person of that name", () => {
  const marked = { approvers: ["role:legal", "ann"] };
  expect(senderProblem(marked, { approved: true, who: "bo", role: "legal" })).toBeUndefined();
  expect(senderProblem(marked, { approved: true, who: "legal" })).toContain('"legal" is not an approver');
});

test.for([
  [
    { approvers: ["ann", "bo"], quorum: 3 },
    '"quorum" is 3, but only 2 may approve: ann, bo. If one of those is a role',
  ],
  [{ approvers: ["ann", "Ann "], quorum: 2 }, "only 1 may approve"],
  [{ approvers: ["ann", "bo"], exclude: ["bo"], quorum: 2 }, "only 1 may approve: ann"],
  [{ approvers: ["ann"], exclude: ["ANN"] }, "nobody may approve"],
  [{ quorum: 0 }, '"quorum" must be an integer, 1 or more'],
] as const)("the approval %j can never be met", async ([fields, message]) => {
  const run = async () => runWorkflow({ workflow: defineWorkflow(flow("never", gate("gate", fields))) });
  await expect(run()).rejects.toMatchObject({ code: "invalid_workflow", message: expect.stringContaining(message) });
});

test.for([[undefined], [["finance"]], [["role:finance", "cfo"]], [["ann", "bo", "cy"]]])(
  "testRun meets a quorum of three among %j with `true`",
  async ([approvers]) => {
    const run = await testRun<unknown, any>(flow("three", gate("gate", { approvers, quorum: 3 })), {
      gates: { gate: true },
    });
    expect(new Set(run.output.decisions.map(({ who }: any) => who)).size).toBe(3);
    expect(run.gates).toHaveLength(1);
  },
);

test("a script gives a quorum's decisions in turn, and a timeout binds those that came", async () => {
  const ann = { approved: true, who: "ann", role: "finance" };
  const input = { approvers: ["finance"], timeoutMs: 5_000 };
  const run = await testRun(flows.selected, { input, gates: { gate: [{ ...ann, afterMs: 1_000 }, ann, "timeout"] } });
  expect(run.output).toMatchObject({ approved: false, who: "timeout", decisions: [ann] });
  expect(run.elapsedMs).toBe(5_000);
  await expect(testRun(flows.anyTwo, { gates: { gate: ann } })).rejects.toThrow("needs 2 different people");
});

test("runWorkflow asks its hook until the quorum is met, and tells it who has approved", async () => {
  const asked: unknown[] = [];
  const names = ["ann", "ann", "bo", "bo", "cy", "cy", "dee"];
  const { output } = await runWorkflow<unknown, any>({
    workflow: flow("four", gate("gate", { quorum: 4 })),
    approve({ approvedBy, refused }) {
      asked.push([approvedBy?.length, refused !== undefined]);
      return { approved: true, who: names.shift() };
    },
  });
  expect(output.decisions).toHaveLength(4);
  expect(asked.slice(0, 4)).toEqual([
    [0, false],
    [1, false],
    [1, true],
    [2, false],
  ]);
  const alone = runWorkflow({ workflow: flows.anyTwo, approve: () => ({ approved: true, who: "ann" }) });
  await expect(alone).rejects.toThrow('"ann" has approved already');
});

test("the gate hook is told, as the gate closes, of all who approved", async () => {
  const seen: unknown[] = [];
  const execute = ({ input }: any) => void seen.push([input.event, input.gate.approved_by]);
  const gateHook = { id: "hook", description: "Listens.", inputSchema: z.any(), outputSchema: z.any(), execute };
  await testRun({ ...flows.inChild, gateHook }, { gates: { gate: true } });
  expect(seen).toEqual([
    ["opened", []],
    ["closed", ["ann", "bo"]],
  ]);
});

test("a tool's own approval takes no selectors, since it has no bindings", async () => {
  const tool = { ...probeTool, approval: { approvers: () => ["ann"] } };
  const run = async () => runWorkflow({ workflow: flow("own", probe("call", {}, { tool })) });
  await expect(run()).rejects.toThrow(/approval.approvers" must be an array/);
});

test("the CLI says how many more are needed, and never offers a role as a person", () => {
  const pending = { step: "gate", kind: "approval" as const, run_id: "r", since: "", quorum: 3, approved_by: ["ann"] };
  expect(deliveryLine({ outcome: "taken", step: "gate", needed: 2 }, "Approved")).toContain("needs 2 more approvals");
  expect(gateLines({ ...pending, exclude: ["bo"] }).join()).toMatch(/not: bo.*1 of 3 approvals.*approved by: ann/);
  expect(answerCommand("r", { ...pending, approvers: ["finance"] })).toContain("--who YOUR_NAME --role finance");
  expect(answerCommand("r", { ...pending, approvers: ["ann", "bo", "cy"] })).toContain("--who bo");
});

test.for([
  [{ approvers: ["role:finance"] }, "finance", "--who YOUR_NAME --role finance"],
  [{ approvers: ["role:legal", "role:finance"] }, "role:finance", "--who YOUR_NAME --role finance"],
  [{ approvers: ["role:finance", "cfo"] }, "cfo", "--who cfo"],
  [{ approvers: ["finance"], quorum: 2 }, "finance", "--who YOUR_NAME --role finance"],
  [{ approvers: ["ann", "bo"], quorum: 2 }, "bo", "--who bo"],
  [{ quorum: 2 }, "bo", "--who bo"],
] as const)("the command that answers %j for %s has %s", ([deciders, approver, flags]) => {
  const pending = { step: "gate", kind: "approval", run_id: "r", since: "", ...deciders };
  expect(answerCommand("r", pending as never, approver).split(" --step gate ")[1]).toBe(flags);
});

test.for([
  [{ approvers: ["ann", "bo", "cy"], quorum: 2, timeoutMs: 60_000 }, "2 of ann, bo, cy, within 1 min"],
  [
    { approvers: () => [], exclude: () => [], timeoutMs: () => 1 },
    "selected approvers, with exclusions, with a deadline",
  ],
] as const)("a diagram labels the approval %j", ([fields, label]) => {
  expect(approvalKind.label(gate("gate", fields))).toBe(label);
});

test("the builder types the selectors, and binds `decisions` only with a quorum", async () => {
  const built = workflow({ id: "typed", inputSchema: z.object({ by: z.string(), hours: z.number() }) })
    .approval("one", { prompt: "?", approvers: (b) => [b.input.by] })
    .approval("two", {
      prompt: "?",
      quorum: 2,
      exclude: (b) => [b.input.by],
      timeoutMs: (b) => b.input.hours * 3_600_000,
    })
    .returns((b) => {
      expectTypeOf(b.steps.one.decisions).toBeNullable();
      return b.steps.two.decisions.map(({ who }) => who);
    });
  const run = await testRun(built, { input: { by: "ann", hours: 1 }, gates: { one: true, two: true } });
  expectTypeOf(run.output).toEqualTypeOf<string[]>();
  expect(run.output).toEqual(["approver 1", "approver 2"]);
});
