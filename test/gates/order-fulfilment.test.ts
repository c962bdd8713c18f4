import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { implementTool, ToolError } from "perdure";
import { type TestRunOptions, testRun } from "perdure/testing";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { charge, notify, refund } from "../../examples/order-fulfilment/shop.driver.js";
import { order } from "../../examples/order-fulfilment/workflow.js";
import { gatesOf, useQueue } from "../client/harness.js";
import { scratchFolder } from "../server/processes.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";

const DAY_MS = 86_400_000;
const small = { customer: "acme", placedBy: "ann", items: ["anvil"], dollars: 90 };
const large = { ...small, dollars: 2_500 };
const by = (who: string, days = 0) => ({ approved: true, who, role: "finance", afterMs: days * DAY_MS });
const ships = { carrier: { payload: { tracking: "1Z" }, afterMs: DAY_MS }, customer: "timeout" } as const;

beforeEach(() => {
  process.env.SHOP_FOLDER = scratchFolder();
});

async function fulfil(input: object, gates: object = {}, options: TestRunOptions<never> = {}) {
  const run = await testRun(order, { ...options, input: input as never, gates: { ...ships, ...gates } });
  const done = run.calls.map(({ tool }) => tool).filter((tool) => tool !== notify.id);
  const mail = (to: string) => run.callsTo(notify).flatMap((sent) => (sent.to === to ? [sent.text] : []));
  return { run, done, mail };
}

test("the example compiles under strict settings", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "examples/order-fulfilment"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

describe("on virtual time", () => {
  test("a small order ships with no review", async () => {
    const { run, done, mail } = await fulfil(small);
    expect(run.output).toEqual({ tracking: "1Z", approvedBy: [] });
    expect(done).toEqual(["stock.reserve", "card.charge", "carrier.book"]);
    expect(mail("ann")).toEqual([expect.stringContaining("is on its way: 1Z")]);
    expect(run.envelope.metadata.tags).toEqual({ customer: "acme" });
  });

  test("finance is reminded each day until two different people have approved", async () => {
    const { run, mail } = await fulfil(large, { finance: [by("bo", 0.5), by("Bo", 1), by("cy", 1)] });
    expect(run.output.approvedBy).toEqual(["bo", "cy"]);
    expect(mail("finance")).toHaveLength(2);
    expect(run.elapsedMs).toBe(3.5 * DAY_MS);
  });

  test("whoever placed the order cannot approve it", async () => {
    await expect(fulfil(large, { finance: by("Ann") })).rejects.toThrow('"Ann" is excluded');
  });

  test("one approval by the customer's deadline is not enough, and the stock goes back", async () => {
    const { run, done, mail } = await fulfil({ ...large, reviewDays: 1.5 }, { finance: [by("bo"), "timeout"] });
    expect([run.error?.code, run.elapsedMs]).toEqual(["approval_rejected", 1.5 * DAY_MS]);
    expect(done).toEqual(["stock.reserve", "stock.release"]);
    expect(mail("ann")).toEqual([expect.stringContaining("approval_rejected")]);
  });

  test("a card that is declined is not refunded", async () => {
    const declined = implementTool(charge, () => {
      throw new ToolError({ code: "declined", message: "The card was declined." });
    });
    const { done, mail } = await fulfil(small, {}, { stubs: [declined] });
    expect(done).toEqual(["stock.reserve", "card.charge", "stock.release"]);
    expect(mail("ann")).toHaveLength(1);
  });

  test.for([
    ["withdrawn", { customer: { afterMs: 1_000 } }, {}],
    ["suspend_timeout", { carrier: "timeout" }, {}],
    ["cancelled", {}, { cancelAfterMs: 1_000 }],
  ] as const)(
    "an order that ends as %s is undone in reverse, and then the customer is told",
    async ([why, gates, options]) => {
      const { run, done, mail } = await fulfil(small, gates, options);
      expect(done.slice(3)).toEqual(["carrier.cancel", "card.refund", "stock.release"]);
      expect(run.callsTo(refund)).toEqual([{ ref: expect.stringMatching(/^card\.charge-/) }]);
      expect([run.calls.at(-1)?.tool, mail("ann")]).toEqual([notify.id, [expect.stringContaining(why)]]);
    },
  );
});

describe("on Temporal", { tags: ["temporal"] }, () => {
  const queue = useQueue("orders");
  const { client } = queue;

  test("a customer's orders keep their approvals, their queue and their webhooks through a kill", async () => {
    const serve = async () => {
      const worker = await startWorkerProcess(queue, resolve("examples/order-fulfilment/workflow.ts"));
      onTestFinished(() => worker.kill());
      return worker;
    };
    const approve = (who: string) => client.approve(reviewed, { approved: true, who, role: "finance" });
    const ship = (id: string, input = small) =>
      client.resume(id, { event: "shipped", payload: { tracking: id }, orStart: { workflow: "order", input } });
    const [reviewed, waiting, queued, other] = [1, 2, 3, 4].map((n) => `${queue.taskQueue}-${n}`);

    const worker = await serve();
    await client.start("order", large, { id: reviewed });
    await client.start("order", small, { id: waiting });
    await Promise.all([gatesOf(client, reviewed), gatesOf(client, waiting, 2)]);
    expect(await approve("bo")).toMatchObject({ needed: 1 });
    expect(await ship(queued)).toEqual({ outcome: "held", created: true });
    await ship(other, { ...small, customer: "globex" });
    await client.result(other);
    expect((await client.status(queued)).status).toBe("queued");

    await worker.kill();
    await serve();
    expect(await approve("BO")).toMatchObject({ outcome: "duplicate" });
    await Promise.all([approve("cy"), ship(reviewed), client.resume(waiting, { event: "withdrawn" })]);
    const ended = (id: string) =>
      until(
        () => client.status(id),
        ({ timestamps }) => timestamps.ended_at,
      );
    const [first, second, third] = await Promise.all([reviewed, waiting, queued].map(ended));
    expect(first.outputs.result).toEqual({ tracking: reviewed, approvedBy: ["bo", "cy"] });
    expect([second.error.code, third.status]).toEqual(["withdrawn", "succeeded"]);

    const times = (action: string) =>
      readdirSync(process.env.SHOP_FOLDER!).filter((file) => file.startsWith(action)).length;
    expect(["card.charge", "card.refund", "stock.release", "mail.send"].map(times)).toEqual([4, 1, 1, 4]);
    const { runs } = await until(
      () => client.list({ tags: { customer: "acme" } }),
      (page) => page.runs.length >= 3,
    );
    expect(runs.map(({ run_id }) => run_id).sort()).toEqual([reviewed, waiting, queued]);
  });
});
