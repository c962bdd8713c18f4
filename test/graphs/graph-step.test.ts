import { fileURLToPath } from "node:url";
import { createClient } from "perdure/client";
import { scriptedModel } from "perdure/testing";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { describeHosts, inProcessHost, outputOf, temporalHost, temporalRun } from "../support/hosts.js";
import { again, chargeThenAgain, graphStep, submit, submitEach, submitThenWait } from "./fixtures.js";
import { ADAPTER, agent, chain, gate, graph, many, tool } from "./tasks.js";

const model = await scriptedModel([]);
for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);
afterAll(() => model.close());

const price = { input: 0, output: 100 };
const config = { prices: { [ADAPTER]: price } };
const local = inProcessHost({ config });
const temporal = temporalHost(fileURLToPath(new URL("fixtures.ts", import.meta.url)), { config });

/** Each reply costs ten cents. */
const replyToAll = () =>
  model.play(({ prompt }) => ({ text: prompt.split("\n")[0], usage: { input: 1, output: 1000 } }));

const standings = ({ tasks }: any) =>
  Object.fromEntries(Object.entries<any>(tasks).map(([id, { status, detail }]) => [id, detail ?? status]));

describeHosts({ hosts: [local, temporal] }, (host) => {
  test("tasks of every kind read their dependencies' outputs, and the submitter is given the outcome", async () => {
    replyToAll();
    const run = await host.start(
      submit,
      graph([
        tool("list", "echo", { numbers: [1, 2] }),
        { id: "mapped", kind: "workflow", workflow: "each", input: "$steps.list.numbers", dependsOn: ["list"] },
        agent("think", "mapped"),
        gate("check", "mapped", "think"),
        tool("last", "echo", ["$steps.think.text", "$steps.check.who", "$$5"], "think", "check"),
        tool("retried", "flaky"),
      ]),
    );
    const [shown] = (await run.gates("plan/check")).metadata.pending!;
    expect(shown.artifacts).toMatchObject({ mapped: { status: "succeeded", output: [2, 3] } });
    await run.approve({ approved: true, who: "ana" });

    const envelope = await run.result();
    expect(outputOf(envelope)).toMatchObject({
      status: "succeeded",
      cost_usd: 0.1,
      tasks: { last: { output: ["Do think", "ana", "$5"] }, retried: { output: 2 } },
    });
    expect(envelope.metadata.cost_usd).toBe(0.1);
    expect(model.requests[0].prompt).toContain('{"mapped":{"status":"succeeded","output":[2,3]}}');
  });

  test("in a diamond, a slow task delays only its own dependents", async () => {
    const tasks = [tool("top", "echo", 1), gate("slow", "top"), tool("fast", "echo", 2, "top")];
    const run = await host.start(submit, graph([...tasks, gate("next", "fast"), gate("join", "slow", "fast")]));
    await run.gates("plan/slow", "plan/next");
    await run.approve({ approved: true, step: "plan/slow" });
    await run.gates("plan/next", "plan/join");
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
  });

  test("a graph inside an item finds its tasks again, and passes large outputs between them", async () => {
    const text = "x".repeat(100_000);
    const tasks = [
      tool("big", "echo", { text, numbers: [7] }),
      { id: "mapped", kind: "workflow", workflow: "each", input: "$steps.big.numbers", dependsOn: ["big"] },
    ];
    const [outcome] = outputOf(await host.run(submitEach, [graph(tasks)]));
    expect(outcome.tasks.mapped.output).toEqual([8]);
    expect(outcome.tasks.big.output.text).toBe(text);
  });

  test("a graph's spend counts against its submitter's cap", async () => {
    replyToAll();
    const tasks = many(5, (i) => (i === 0 ? agent("a0") : agent(`a${i}`, `a${i - 1}`)));
    const envelope = await host.run(submit, graph(tasks), { maxTotalCostUsd: 0.2 });
    expect(envelope).toMatchObject({ status: "budget_exceeded", error: { data: { step: "plan/a2" } } });
    expect(envelope.metadata.cost_usd).toBe(0.2);
    expect(model.bill(price)).toBeCloseTo(0.2);
  });

  test("under `none` the submitter goes on at once, and the cost reaches it when the graph ends", async () => {
    replyToAll();
    const run = await host.start(submitThenWait, graph([agent("a")], { continuation: "none" }));
    const { steps } = await run.until(({ metadata }) => metadata.cost_usd === 0.1 && metadata.pending_count === 1);
    expect(steps[0].output).toEqual({ status: "submitted", graph_id: `${run.id}/plan` });
    await run.approve({ approved: true });
    expect((await run.result()).metadata.cost_usd).toBe(0.1);
  });

  test("a graph of 1,000 tasks side by side finishes", async () => {
    const name = host === local ? "increment" : "quick";
    const { tasks } = outputOf(await host.run(submit, graph(many(1000, (i) => tool(`t${i}`, name, i)))));
    expect(Object.values<any>(tasks).map(({ output }) => output)).toEqual(many(1000, (i) => i + 1));
  });

  test("a chain of 1,000 tasks finishes", async () => {
    const { tasks } = outputOf(await host.run(submit, graph(chain(1000, host === local ? "increment" : "quick"))));
    expect(tasks.t999).toEqual({ status: "succeeded", output: 1000 });
  });
});

describe("scheduling", () => {
  test("under `block`, a failure skips its dependents transitively while other tasks go on", async () => {
    const tasks = [tool("bad", "fail"), tool("child", "echo", 1, "bad"), gate("grandchild", "child", "other")];
    const outcome = outputOf(await local.run(submit, graph([...tasks, tool("other", "echo", 1)])));
    expect(standings(outcome)).toEqual({ bad: "failed", child: "blocked", grandchild: "blocked", other: "succeeded" });
    expect(outcome).toMatchObject({
      status: "failed",
      tasks: { bad: { error: { code: "broken", message: "it broke" } } },
    });
  });

  test("a failure at the head of a chain of 1,000 blocks all of it", async () => {
    const outcome = outputOf(await local.run(submit, graph([tool("t0", "fail"), ...chain(1000).slice(1)])));
    expect(outcome.tasks.t999).toEqual({ status: "skipped", detail: "blocked" });
  });

  test("under `edges`, `when` decides, and a task skipped by its condition satisfies its dependents", async () => {
    const after = (id: string, task: string, when: string) => tool(id, "echo", 1, { task, when });
    const tasks = [tool("bad", "fail"), tool("good", "echo", 1), tool("plain", "echo", 1, "bad")];
    tasks.push(after("rescue", "bad", "failed"), after("tidy", "bad", "always"), after("needless", "good", "failed"));
    tasks.push(tool("onward", "echo", { got: "$steps.needless" }, "needless"));
    const outcome = outputOf(await local.run(submit, graph(tasks, { failure: "edges" })));
    expect(standings(outcome)).toEqual({
      ...{ bad: "failed", good: "succeeded", plain: "condition", rescue: "succeeded", tidy: "succeeded" },
      ...{ needless: "condition", onward: "succeeded" },
    });
    expect(outcome.tasks.onward.output).toEqual({});
  });

  test("`concurrency` caps the tasks in flight, and an open approval holds no slot", async () => {
    const capped = { id: "capped", steps: [{ ...graphStep, concurrency: 2 }] };
    const tasks = [gate("a"), gate("b"), ...many(8, (i) => tool(`t${i}`, "crowd")), gate("c", "t7")];
    const run = await local.start(capped, graph(tasks));
    await run.gates("plan/a", "plan/b", "plan/c");
    for (const id of "abc") await run.approve({ approved: true, step: `plan/${id}` });
    const seen = Object.values<any>(outputOf(await run.result()).tasks).filter(({ output }) => output > 0);
    expect(Math.max(...seen.map(({ output }) => output))).toBe(2);
  });

  test("a task that fails undoes its own steps, and the rest are undone if the submitter fails", async () => {
    const booking = (id: string, input: boolean) => ({ id, kind: "workflow", workflow: "undoable", input });
    const run = await local.start(submitThenWait, graph([booking("kept", false), booking("lost", true)]));
    expect((await run.gates("done")).metadata.compensation?.undone).toEqual(["plan/lost/book"]);
    await run.approve({ approved: false });
    expect((await run.result()).metadata.compensation?.undone).toEqual(["plan/lost/book", "plan/kept/book"]);
  });

  test("a graph cannot call what its step did not list, and none of it runs", async () => {
    const started: string[] = [];
    const tasks = [tool("fine", "echo", 1), tool("sly", "unlisted", 1)];
    const { error } = await local.run(submit, graph(tasks), { onStepStart: (path: string) => started.push(path) });
    expect(error.message).toMatch(
      /^step 'plan': invalid_graph — "tasks\[1\].tool" is "unlisted", which is not allowed/,
    );
    expect(started).toEqual(["plan"]);
  });

  test("`reinvoke` starts the workflow again in this process too", async () => {
    const counted: unknown[] = [];
    await local.run(again, undefined, {
      onStepComplete: (path: string, n: unknown) => path === "plan/n" && counted.push(n),
    });
    await expect.poll(() => counted, { timeout: 20_000 }).toEqual([1, 2, 3, 4, 5]);
  });
});

describe("a graph that outlives its submitter", { tags: ["temporal"] }, () => {
  const follow = (id: string) => temporalRun(temporal.client.workflow.getHandle(id));

  test("holds its own gates, and is still settled", async () => {
    const submitter = await temporal.run(
      submit,
      graph([gate("go"), tool("n", "increment", 1, "go")], { continuation: "none" }),
    );
    const detached = follow(outputOf(submitter).graph_id);
    expect(submitter.child_run_refs).toEqual([{ type: "run", id: detached.id, label: "plan" }]);
    expect((await detached.gates("plan/go")).metadata.settlement).toEqual({ state: "pending" });
    await detached.approve({ approved: true });
    const envelope = await detached.result();
    expect(outputOf(envelope).tasks.n.output).toBe(2);
    expect(envelope.metadata.settlement).toMatchObject({ state: "delivered", graph_status: "succeeded" });
  });

  test("spends only what its submitter's cap has left, together with its siblings", async () => {
    replyToAll();
    const later = graph([gate("go"), agent("a", "go"), agent("b", "a")], { continuation: "none" });
    const submitter = await temporal.run(submitEach, [graph([agent("first")]), later, later], { maxTotalCostUsd: 0.4 });
    const ends = [];
    for (const { graph_id } of outputOf(submitter).slice(1)) {
      await follow(graph_id).until(({ metadata }) => metadata.pending_count);
      await follow(graph_id).approve({ approved: true });
      ends.push(await follow(graph_id).result());
    }
    expect(ends.map(({ status, metadata }) => [status, metadata.cost_usd])).toEqual([
      ["succeeded", 0.2],
      ["budget_exceeded", 0.1],
    ]);
    expect(model.bill(price)).toBeCloseTo(0.4);
  });

  test("reinvokes the workflow with its outcome, five deep and no more", async () => {
    let envelope = await temporal.run(again);
    const counts = [];
    while (envelope.status === "succeeded") {
      const ended = await follow(outputOf(envelope).graph_id).result();
      counts.push(outputOf(ended).tasks.n.output);
      envelope = await follow(ended.child_run_refs[0].id!).result();
    }
    expect(counts).toEqual([1, 2, 3, 4, 5]);
    expect(envelope.error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining("5 times") });
  });

  test("is no part of its submitter's retry, and nor is the run that it has reinvoked", async () => {
    const submitter = await temporal.run(chargeThenAgain);
    const ended = await follow(outputOf(submitter).graph_id).result();
    expect((await follow(ended.child_run_refs[0].id!).result()).steps[0].output).toBe("again");

    const client = createClient({ address: temporal.address, taskQueue: temporal.taskQueue, home: temporal.home });
    onTestFinished(() => client.close());
    const { runId } = await client.retry(submitter.run_id, { from: "once" });
    expect((await client.result(runId)).steps[0]).toMatchObject({ id: "charge", output: "first", reused: true });
  });
});
