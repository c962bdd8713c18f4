import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { type ScriptedRequest, testRun, testThreads } from "perdure/testing";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { supportChat } from "../../examples/support-chat/workflow.js";
import { launch } from "../cli/perdure.js";
import { useQueue } from "../client/harness.js";
import { scratchFolder } from "../server/processes.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { lines, useEndpoint } from "./endpoint.js";

const call = (name: string, input = {}) => ({ toolCalls: [{ name, input }] });
const transfer = call("transfer_to_billing");
const refund = (order: string, dollars: number) => call("orders_refund", { order, dollars });
const repeatResult = ({ messages }: ScriptedRequest) => messages.at(-1)!.text;
const fromAda = (text: string) => ({ customer: "ada", chat: "1", text });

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
  expect(run.gates).toMatchObject([{ approvers: ["finance"], value: { order: "A-2", dollars: 450 } }]);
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

describe("on Temporal", { tags: ["temporal"] }, async () => {
  const queue = useQueue("support-chat");
  const model = await useEndpoint();

  test("the terminal's chat streams a hand-off, and goes on once finance has run the command that it shows", async () => {
    const worker = await startWorkerProcess(queue, resolve("examples/support-chat/workflow.ts"), { env: model.env });
    onTestFinished(() => worker.kill());
    model.play([{ text: "One moment.", ...transfer }, refund("A-2", 450), "It is refunded.", "You are welcome."]);
    const chat = spawn("node_modules/.bin/jiti", [resolve("examples/support-chat/chat.ts")], {
      env: { ...process.env, ...queue.env },
    });
    onTestFinished(() => void chat.kill());
    const closed = once(chat, "close");
    let shown = "";
    for (const output of [chat.stdout, chat.stderr]) output.on("data", (text) => (shown += text));
    chat.stdin.end("It never came.\nThanks.\n");

    await until(() => shown.includes("--role finance]") || chat.exitCode !== null);
    const [, command = ""] = /waiting for: perdure (.*)]/.exec(shown) ?? expect.fail(shown);
    expect((await launch(command.split(" "), { env: queue.env, cwd: queue.folder }).done).code).toBe(0);
    expect(await closed).toEqual([0, null]);
    expect(shown.split("\n")).toEqual([
      ...["> One moment.", "", "[transfer_to_billing {}]", '[orders.refund {"order":"A-2","dollars":450}]'],
      ...[`[waiting for: perdure ${command}]`, "It is refunded.", "> You are welcome.", "> "],
    ]);
    expect(model.requests.at(-1)?.messages).toHaveLength(7);
  });
});
