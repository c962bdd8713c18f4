// @module-tag temporal
// @module-tag chromium
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { lines, useEndpoint } from "../agents/endpoint.js";
import { root, useQueue } from "../client/harness.js";
import { startNode } from "../server/processes.js";
import { programPath } from "../support/programs.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { held } from "./page.js";

const example = join(root, "examples/support-chat");
const queue = useQueue("support-chat");
const model = await useEndpoint();
const refunds = queue.file();

async function startWorker() {
  const settings = { env: { ...model.env, REFUNDS_FOLDER: refunds } };
  const worker = await startWorkerProcess(queue, join(example, "workflow.ts"), settings);
  onTestFinished(() => worker.kill());
  return worker;
}

const call = (name: string, input = {}) => ({ toolCalls: [{ name, input }] });

test("the example's useChat page outlasts a refresh, approvals, a stop and a killed worker", async () => {
  const server = startNode([join(root, "node_modules/.bin/jiti"), join(example, "server.ts")], {
    env: { ...queue.env, PORT: "0", NODE_ENV: "production" },
  });
  const [browser, worker] = await Promise.all([
    chromium.launch({ executablePath: programPath("chromium"), args: ["--disable-gpu"] }),
    startWorker(),
  ]);
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 700, height: 1100 } });
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  const { stdout } = await until(
    () => server.output,
    ({ stdout }) => stdout.includes("http"),
  );
  await page.goto(/http\S+/.exec(stdout)![0]);

  const button = (name: string) => page.getByRole("button", { name });
  const messages = async () => (await page.locator("article").allInnerTexts()).map((text) => text.replace(/\s+/g, " "));
  const shows = (text: string) => until(messages, (all) => all.at(-1) === text);
  const expected: string[] = [];
  async function say(text: string) {
    await page.getByLabel("Message").fill(text);
    await button("Send").click();
    expected.push(text);
  }
  async function answers(text: string) {
    await shows(text);
    await until(() => button("Send").isEnabled());
    expected.push(text);
    expect(await messages()).toEqual(expected);
  }

  model.play([{ reasoning: "A greeting.", text: "Hello, <img src=x onerror=fail()> 🎉" }, "Hello, <b>Ada</b> 🎉"]);
  await say("Hi.");
  await shows("Reasoning Hello, <img src=x onerror=fail()> 🎉");
  await button("Regenerate").click();
  await answers("Hello, <b>Ada</b> 🎉");

  // A refresh in the middle of a reply.
  const orders = held("You have three orders.", "You have");
  model.play([call("orders_list"), orders.reply]);
  await say("My orders?");
  await shows("orders_list {} Done You have");
  await page.reload();
  await shows("orders_list {} Done You have");
  orders.release();
  await answers("orders_list {} Done You have three orders.");

  // The customer's own approval, which a refresh does not lose.
  model.play([call("orders_cancel", { order: "A-3" }), "It is cancelled."]);
  await say("Cancel the teapot.");
  await button("Approve").waitFor();
  await page.reload();
  await button("Approve").click();
  await answers('orders_cancel {"order":"A-3"} Done It is cancelled.');

  model.play([held("Once upon a time", "Once upon").reply]);
  await say("Tell me a story.");
  await shows("Once upon");
  await button("Stop").click();
  await answers("Once upon Stopped");

  // Finance's approval, and then a worker that dies in the reply. The model does not say the same the second time.
  const refund = call("orders_refund", { order: "A-2", dollars: 450 });
  model.play([call("transfer_to_billing"), refund, held("I have sent it", "I have").reply, "It is refunded."]);
  await say("Refund the lost one.");
  const calls = 'transfer_to_billing {} Done orders_refund {"order":"A-2","dollars":450}';
  await shows(`${calls} Waiting for our team`);
  const { gates } = await until(
    () => queue.client.pending(),
    ({ gates }) => gates.length > 0,
  );
  await queue.client.approve(gates[0]!.run.id, { approved: true, who: "fran", role: "finance" });
  await shows(`${calls} Done I have`);
  await worker.kill("SIGKILL");
  await startWorker();
  await answers(`${calls} Done It is refunded.`);
  expect([readdirSync(refunds), model.requests.length]).toEqual([["A-2.json"], 4]);
  expect(lines(model.requests[3])).toEqual(expect.arrayContaining(["user: Hi.", "assistant: Once upon"]));

  await page.reload();
  await shows(expected.at(-1)!);
  expect([await messages(), errors]).toEqual([expected, []]);
  if (process.env.CHAT_PICTURE) await page.screenshot({ path: process.env.CHAT_PICTURE, fullPage: true });
}, 240_000);
