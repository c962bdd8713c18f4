import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { type ScriptedRequest, testRun, testThreads } from "perdure/testing";
import { beforeEach, expect, test } from "vitest";
import { supportChat } from "../../examples/support-chat/workflow.js";
import { scratchFolder } from "../server/processes.js";
import { lines } from "./endpoint.js";

const call = (name: string, input = {}) => ({ toolCalls: [{ name, input }] });
const transfer = call("transfer_to_billing");
const refund = (order: string, dollars: number) => call("orders_refund", { order, dollars });
const repeatResult = ({ messages }: ScriptedRequest) => messages.at(-1)!.text;
const fromAda = (text: string) => ({ who: "ada", chatId: "1", text });

/** Billing asks for one refund, and then says what came of it. */
const refunding = (order: string, dollars: number) => ({
  desk: [transfer],
  billing: (request: ScriptedRequest) =>
    repeatResult(request).startsWith("Billing has") ? refund(order, dollars) : repeatResult(request),
});

beforeEach(() => {
  process.env.REFUNDS_FOLDER = scratchFolder();
});
const refunds = () => readdirSync(process.env.REFUNDS_FOLDER!);

test("the example compiles under strict settings", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "examples/support-chat"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

test("billing takes over the conversation with no made-up message, and the desk later knows what it did", async () => {
  const threads = testThreads();
  const first = await testRun(supportChat, { threads, input: fromAda("My kettle leaks."), model: ["I am sorry."] });
  expect(first.output).toEqual({ by: "desk", text: "I am sorry." });

  const model = { desk: [transfer], billing: [refund("A-1", 40), "Refunded."] };
  const second = await testRun(supportChat, { threads, input: fromAda("Refund it."), model });
  expect(second.output).toEqual({ by: "billing", text: "Refunded." });
  expect(second.requests[1]?.system).toContain("billing team");
  expect(lines(second.requests[1])).toEqual([
    ...["user: My kettle leaks.", "assistant: I am sorry.", "user: Refund it."],
    ...["assistant: ", "tool: Billing has the conversation now."],
  ]);
  expect([second.gates, refunds()]).toEqual([[], ["A-1.json"]]);

  const third = await testRun(supportChat, { threads, input: fromAda("Thanks."), model: ["You are welcome."] });
  expect(third.requests[0]?.system).toContain("front desk");
  expect(lines(third.requests[0])?.slice(-3)).toEqual([
    expect.stringContaining('tool: {"dollars":40,"receipt"'),
    "assistant: Refunded.",
    "user: Thanks.",
  ]);
});

test.each([
  [true, ["A-2.json"], "receipt"],
  [false, [], "approval_rejected"],
  ["timeout", [], "approval_rejected"],
] as const)("a refund above 100 dollars waits for finance, whose answer is %s", async (answer, made, told) => {
  const gates = { "handover/billing/orders.refund[0]": answer };
  const run = await testRun(supportChat, { input: fromAda("It never came."), model: refunding("A-2", 450), gates });
  expect(run.gates).toMatchObject([{ approvers: ["role:finance"], value: { order: "A-2", dollars: 450 } }]);
  expect(run.output.text).toContain(told);
  expect(refunds()).toEqual(made);
});

test("a model can refund neither another customer's order, nor a large one in small parts", async () => {
  const ask = async (order: string, dollars: number) =>
    (await testRun(supportChat, { input: fromAda("Refund."), model: refunding(order, dollars) })).output.text;
  expect(await ask("B-1", 35)).toContain("no_order");
  expect(await ask("A-2", 100)).toContain("receipt");
  expect(await ask("A-2", 100)).toContain("refunded already");
});
