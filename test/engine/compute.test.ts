// @module-tag temporal
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "perdure/client";
import { beforeAll, describe, expect, type onTestFinished, test } from "vitest";
import { build } from "../../dist/worker/build/build.js";
import { outputOf, temporalRun, temporalServer } from "../support/hosts.js";
import { startWorkerProcess } from "../support/worker-process.js";

const [replaying, ...others] = Array.from({ length: 6 }, () => temporalServer());

const built = join(replaying.home, "build");
beforeAll(async () => {
  await build({ paths: [join(import.meta.dirname, "fixtures/compute.ts")], out: built, home: replaying.home });
});

async function serve(server: typeof replaying, finished: typeof onTestFinished, options = {}, env = {}) {
  const log = join(server.home, randomUUID());
  writeFileSync(log, "");
  const worker = await startWorkerProcess(server, built, { env: { CALL_LOG: log, ...env }, options });
  let alive = true;
  void worker.exited.then(() => (alive = false));
  finished(() => worker.kill());
  const noted = (name: string) =>
    readFileSync(log, "utf8")
      .split("\n")
      .filter((line) => line.startsWith(`${name}\t`));
  /** A busy worker may replay a workflow twice, if one of its tasks times out. */
  const mostInOneReplay = (name: string) =>
    Math.max(...noted(name).map((line, _, all) => all.filter((other) => other === line).length));
  return { ...worker, calls: (name: string) => noted(name).length, mostInOneReplay, isAlive: () => alive };
}

/** Shorter timeouts bring the limit on a selector down to two seconds. */
const hurried = { isolateExecutionTimeout: "3s" };
const startHurried = async ({ client, taskQueue }: typeof replaying, type: string, input?: unknown) =>
  temporalRun(
    await client.workflow.start(type, {
      taskQueue,
      workflowId: randomUUID(),
      args: [input],
      workflowTaskTimeout: "4s",
    }),
  );

describe.concurrent("selectors that take time", { timeout: 180_000 }, () => {
  test("a new worker repeats about a second of what a workflow has computed, and finds the same values", async (t) => {
    const first = await serve(replaying, t.onTestFinished);
    const parked = async (type: string, path: string) => {
      const run = await replaying.start(type);
      return { ...run, path, before: await run.gates(path) };
    };
    const runs = [
      await parked("lookups", "each[99]/item/gate"),
      await parked("gathering", "gate"),
      await parked("one-long", "gate"),
      await parked("recorded", "all/parked/gate"),
      await parked("staged", "each[0]/end/gate"),
    ];
    await runs[3].until(({ metadata }) => metadata.parked);
    const { steps: recordedSteps } = await runs[3].status();
    expect([first.calls("lookups"), first.calls("gathering")].every((calls) => calls >= 100)).toBe(true);
    await first.kill();

    const second = await serve(replaying, t.onTestFinished);
    for (const { approve, path } of runs) await approve({ approved: true, step: path });
    const [lookups, gathering, oneLong, recorded, staged] = await Promise.all(runs.map((run) => run.result()));
    expect([outputOf(lookups), outputOf(gathering), outputOf(staged)]).toEqual([4_950, 10_000, 145]);
    expect(outputOf(oneLong)).toBe(runs[2].before.steps[0].output);
    expect(outputOf(recorded)).toMatchObject({
      first: { $perdure: "Set" },
      async: true,
      thrown: "step_failed",
      timer: expect.stringContaining("setTimeout cannot be used in a selector"),
      waiting: "limit_exceeded",
    });
    const large = (steps: any[]) => steps.find(({ id }) => id === "all/large/large").output;
    expect(large(recorded.steps)).toEqual(large(recordedSteps));

    // Each has 100 calls of 30 ms, and a second has room for 33. The stages of ten items are called at a time.
    expect(second.mostInOneReplay("lookups")).toBeLessThanOrEqual(34);
    expect(second.mostInOneReplay("gathering")).toBeLessThanOrEqual(34);
    expect(second.mostInOneReplay("staged")).toBeLessThanOrEqual(34 + 10);
    expect([second.calls("one-long"), second.calls("recorded")]).toEqual([0, 0]);
  });

  test("a parent loads what its loop's segments have gathered only after the last of them", async (t) => {
    const server = others[3];
    await serve(server, t.onTestFinished);
    const envelope = await server.run("nested");
    expect(outputOf(envelope)).toBe(6_000_000);
    const { events } = await server.client.workflow.getHandle(`${envelope.run_id}/inner`).fetchHistory();
    const commands = (events ?? []).flatMap((event) =>
      event.startChildWorkflowExecutionInitiatedEventAttributes
        ? ["segment"]
        : event.activityTaskScheduledEventAttributes?.activityType?.name === "perdure.load"
          ? ["load"]
          : [],
    );
    expect(commands.join(" ")).toMatch(/^segment( segment)+ load( segment)?$/);
  });

  test("a selector that never returns fails its step by name, and neither the worker nor replay suffers", async (t) => {
    const [server] = others;
    const worker = await serve(server, t.onTestFinished);
    const run = await server.start("endless");
    expect(outputOf(await server.run("ping"))).toBe("pong");
    const { error, metadata } = await run.result();
    expect(error).toMatchObject({
      code: "limit_exceeded",
      message: expect.stringContaining(
        `step 'spin': limit_exceeded — "compute" did not return within the limit of 5 s`,
      ),
      data: { step: "spin", selector: "compute" },
    });
    expect(metadata.compensation?.undone).toEqual(["book"]);
    expect([outputOf(await server.run("ping")), worker.isAlive()]).toEqual(["pong", true]);

    await worker.kill();
    const second = await serve(server, t.onTestFinished);
    expect([(await run.status()).error, second.calls("for ever")]).toEqual([error, 0]);
  });

  test("a selector that fills the heap ends one worker, and fails its step on the next", async (t) => {
    const server = others[4];
    const small = () => serve(server, t.onTestFinished, {}, { NODE_OPTIONS: "--max-old-space-size=200" });
    const first = await small();
    const run = await server.start("hoarding");
    // A very slow machine reaches the limit on time first.
    await Promise.race([first.exited, run.result()]);
    const second = await small();
    await Promise.race([second.exited, run.result()]);
    expect(second.isAlive(), second.output()).toBe(true);
    expect((await run.result()).error.message).toContain(`step 'pages': limit_exceeded — "compute" did not return`);
    expect([outputOf(await server.run("ping")), second.isAlive()]).toEqual(["pong", true]);
  });

  test("a promise left rejected is ignored, and a regular expression, a schema and a body are stopped too", async (t) => {
    const [, server] = others;
    const worker = await serve(server, t.onTestFinished, hurried);
    expect(outputOf(await server.run("floating"))).toBe("done");
    const messages = [];
    for (const type of ["backtracking", "slow-schema", "slow-body"]) {
      const run = await startHurried(server, type, `${"word".repeat(20)}!`);
      messages.push((await run.result()).error.message);
    }
    expect(messages).toEqual([
      expect.stringContaining(`step 'match': limit_exceeded — "compute" did not return within the limit of 2 s`),
      expect.stringMatching(/^input_invalid — .*"inputSchema" did not return/),
      expect.stringContaining(`step 'each[0]': limit_exceeded — "body" did not return`),
    ]);
    expect(worker.isAlive()).toBe(true);
  });

  test("an async selector that never ends fails its step, whether it computes or waits", async (t) => {
    const [, , server] = others;
    const worker = await serve(server, t.onTestFinished, hurried);
    for (const [type, step] of [
      ["after-await", "spin"],
      ["unsettled", "wait"],
    ]) {
      const { error } = await (await startHurried(server, type)).result();
      expect(error).toMatchObject({ code: "limit_exceeded", data: { step, selector: "compute" } });
    }
    expect(worker.isAlive()).toBe(true);

    const client = createClient({ address: server.address, taskQueue: server.taskQueue, home: server.home });
    t.onTestFinished(() => client.close());
    const { runId } = await client.start("counting", "x".repeat(40 << 20));
    expect((await client.result(runId)).outputs.result).toBe(40 << 20);
    const { raw } = await server.client.workflow.getHandle(runId).describe();
    expect(Number(raw.executionConfig?.defaultWorkflowTaskTimeout?.seconds)).toBe(60);
  });
});
