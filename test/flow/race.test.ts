import { testRun } from "perdure/testing";
import { expect, test } from "vitest";
import { checkWorkflow } from "../../dist/definition/check-workflow.js";
import { both, flow, gate, labelsOf, probe } from "../engine/fixtures/probe.js";
import { describeHosts, inProcessHost, outputOf, statusesOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import * as flows from "./workflows.js";

const { nap, race } = flows;
const DAY = 86_400_000;
const temporal = temporalHost(`${import.meta.dirname}/workflows.ts`);

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("the losers' gates close and their work is undone, in shards too, though a compensation fails", async () => {
    const run = await host.start(flows.beaten);
    const items = [0, 1].map((n) => `race/items/each[${n}]/inner`);
    await run.gates("race/quick/go", "race/slow/review", ...items.map((item) => `${item}/review`));
    await run.resume({ event: "go", payload: 7 });
    const envelope = await run.result();
    expect(outputOf(envelope)).toEqual({ mine: "mine", go: 7, race: { winner: "quick", output: 7 } });
    const { undone, failed } = envelope.metadata.compensation!;
    expect(undone.toSorted()).toEqual([...items.map((item) => `${item}/held`), "race/slow/book"]);
    expect(failed).toMatchObject([{ step: "race/slow/pay", code: "refused" }]);
    expect(statusesOf(envelope)).toMatchObject({ race: "succeeded", "race/slow/review": "cancelled" });
  });

  test("a branch that fails first decides, and the losers are undone before the run is", async () => {
    const run = await host.start(flows.failedFirst);
    await run.gates("race/bad/go", "race/other/review");
    await run.resume({ event: "go" });
    expect((await run.result()).error).toMatchObject({ code: "refused", data: { step: "race/bad/boom" } });
    expect(labelsOf(run.id).slice(2)).toEqual(["boom", "undo-book", "undo-mine"]);
  });

  test("an end in a branch wins, and ends the workflow once the losers are undone", async () => {
    const run = await host.start(flows.endedFirst);
    await run.gates("race/out/go", "race/other/review");
    await run.resume({ event: "go" });
    expect(outputOf(await run.result())).toBe("early");
    expect(labelsOf(run.id)).toEqual(["book", "undo-book"]);
  });

  test("a cancellation undoes every branch", async () => {
    const run = await host.start(flows.failedFirst);
    await run.gates("race/bad/go", "race/other/review");
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
    expect(labelsOf(run.id).slice(2).sort()).toEqual(["undo-book", "undo-mine"]);
  });

  test("a loser's call that finishes after the decision is undone, and its branch goes no further", async () => {
    const run = await host.start(flows.lateLoser);
    await until(() => (globalThis as any)[`stubborn ${run.id}`]);
    await run.resume({ event: "go", payload: 1 });
    expect(outputOf(await run.result())).toEqual({ winner: "quick", output: 1 });
    expect(labelsOf(run.id)).toEqual(["unsay done anyway"]);
  });

  test("an event that is held beats a deadline that has passed before the race began", async () => {
    const run = await host.start(flows.overdue);
    await run.gates("go");
    for (const event of ["paid", "go"]) await run.resume({ event, payload: 7 });
    expect(outputOf(await run.result())).toEqual({ winner: "answer", output: 7 });
  });

  test("a catch that rethrows runs its steps, and fails with the first error and its path", async () => {
    const envelope = await host.run(flows.rethrown);
    expect(envelope.error).toMatchObject({ code: "refused", data: { step: "outer/boom" } });
    expect(labelsOf(envelope.run_id)).toEqual(["book", "boom", "alert outer/boom", "undo-book"]);
    expect(statusesOf(envelope)).toMatchObject({ outer: "failed", "outer/alert": "succeeded" });
  });
});

test("a catch that rethrows keeps the first error when its own steps fail, and logs theirs", async () => {
  const handler = { rethrow: true, steps: [probe("alert", { fail: "final", code: "chat_down" })] };
  const { error, logs } = await inProcessHost().run(flow("unheard", { ...flows.boom, catch: handler }));
  expect(error).toMatchObject({ code: "refused", data: { step: "boom" } });
  expect(logs.at(-1)).toMatchObject({
    level: "error",
    step: "boom/alert",
    message: expect.stringMatching("chat_down"),
  });
});

const reminders = {
  kind: "loop",
  id: "daily",
  while: () => true,
  maxIterations: 1e6,
  body: [nap("day", DAY), probe("nudge")],
};

test("reminders go out for months, until the approval is given", async () => {
  const workflow = flow("reminders", race({ answer: [gate("review")], remind: [reminders] }));
  const run = await testRun(workflow, { gates: { review: { approved: true, afterMs: 200.5 * DAY } } });
  expect(run.output).toMatchObject({ winner: "answer", output: { approved: true } });
  expect([run.calls.length, run.elapsedMs]).toEqual([200, 200.5 * DAY]);
});

test("two events that are held for one race are both used, one by the winner and one later", async () => {
  const round = race({ a: [flows.on("a")], b: [flows.on("b")] });
  const run = await inProcessHost().start(flow("two", flows.on("go"), round, { ...round, id: "again" }));
  await run.gates("go");
  for (const event of ["a", "b", "go"]) await run.resume({ event });
  const { steps } = await run.result();
  expect(steps.filter(({ type }) => type === "race").map(({ output }: any) => output.winner)).toEqual(["a", "b"]);
});

test("a race needs a branch, and may hold an end only where its own list may", () => {
  const end = { kind: "end", id: "stop" };
  expect(checkWorkflow(flow("w", race({})))).toEqual(["step 'race': it has no branch, so none could win"]);
  expect(checkWorkflow(flow("w", both([race({ a: [end] })], [])))).toEqual([
    `step 'both/left/race/a/stop': "end" is not allowed in a parallel branch`,
  ]);
});
