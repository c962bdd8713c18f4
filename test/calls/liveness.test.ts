// @module-tag temporal
// Temporal notices a silent worker after ten seconds, so these tests wait side by side. One worker runs all their
// workflows. Each sends its calls to a task queue of its own, whose workers it blocks, pauses or kills. All payloads are
// encrypted, and the workers serve a build.
import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createWorker } from "perdure/worker";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { build as buildProject } from "../../dist/worker/build/build.js";
import { startLink } from "../chaos/link.mjs";
import { launch } from "../cli/perdure.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import type { Call } from "./fixtures/calls.js";
import { startGateway } from "./gateway.js";

vi.stubEnv("PERDURE_ENCRYPTION_KEYS", `only:${randomBytes(32).toString("base64")}`);
vi.setConfig({ maxConcurrency: 20, testTimeout: 180_000 });
const server = temporalServer();
const source = join(import.meta.dirname, "fixtures/calls.ts");
const build = join(server.home, "build");
const stops: (() => unknown)[] = [];

async function serve(taskQueue: string, { env = {}, options = {}, program = undefined as string | undefined } = {}) {
  const given = { versioning: taskQueue === server.taskQueue, ...options };
  const worker = await startWorkerProcess({ ...server, taskQueue }, build, { env, options: given, program });
  stops.push(worker.kill);
  return worker;
}

beforeAll(async () => {
  await buildProject({ paths: [source], out: build, home: server.home });
  await serve(server.taskQueue);
}, 180_000);
afterAll(() => Promise.all(stops.map((stop) => stop())));

/** A task queue, and the log of the calls that are sent to it. */
function queue() {
  const taskQueue = `calls-${randomUUID()}`;
  const folder = mkdtempSync(join(server.home, "calls-"));
  const log = join(folder, "log");
  writeFileSync(log, "");
  const lines = (start = "") =>
    readFileSync(log, "utf8")
      .split("\n")
      .filter((line) => line !== "" && line.startsWith(start));
  return {
    taskQueue,
    log,
    lines,
    saw: (...starts: string[]) => until(() => starts.every((start) => lines(start).length > 0), undefined, 170_000),
    file: (name: string) => join(folder, name),
    touch: (name: string) => writeFileSync(join(folder, name), ""),
    start: (...calls: Call[]) => server.start("calls", { log, taskQueue, calls }),
    /** Starts a worker that is handed its connection, which goes through a gateway. */
    async serveThroughGateway(options = {}) {
      const apiKey = randomUUID();
      const gateway = await startGateway(server.address, folder, apiKey);
      stops.push(gateway.close);
      const program = join(import.meta.dirname, "own-process.mjs");
      await serve(taskQueue, { program, options: { ...options, gateway: { ...gateway, apiKey } } });
      return gateway;
    },
  };
}

type Run = Awaited<ReturnType<typeof server.start>>;

/** The workflow that makes a run's calls. */
async function shardOf({ handle }: Run) {
  const started = async () =>
    (await handle.fetchHistory()).events?.find((event) => event.childWorkflowExecutionStartedEventAttributes);
  const { workflowExecution } = (await until(started)).childWorkflowExecutionStartedEventAttributes ?? {};
  return server.client.workflow.getHandle(workflowExecution?.workflowId as string);
}

async function untilHeardOf(run: Run) {
  const shard = await shardOf(run);
  await until(async () => (await shard.describe()).raw.pendingActivities?.[0]?.lastHeartbeatTime);
}

describe.concurrent("a call that blocks the event loop", () => {
  test("runs once, and harms no call that runs, holds a permit or arrives meanwhile", {
    tags: ["openssl"],
  }, async () => {
    const { serveThroughGateway, start, saw, file, touch, lines, log } = queue();
    await serveThroughGateway();
    const after = file("unblocked");
    const batched = { after, bytes: 20_000, step: { dispatch: "batch" } };
    const neighbours = await Promise.all([
      start({ tag: "pay", tool: "pay", after }, { tag: "holder", tool: "leased", after }),
      start({ tag: "a", ...batched }, { tag: "b", ...batched }),
    ]);
    const cancelled = await start({ tag: "cancelled", after: file("never") });
    const blocker = await start({ tag: "blocker", after: file("block"), blockMs: 24_000 });
    await saw("start pay", "start holder", "start a", "start b", "start cancelled", "start blocker");
    const hasty = await start({ tag: "hasty", after, step: { timeoutMs: 20_000 } });
    await saw("start hasty");
    touch("block");
    await saw("block");
    touch("unblocked");
    const late = await start({ tag: "late", tool: "pay" });
    const rival = await server.start("calls", { log, calls: [{ tag: "rival", tool: "leased" }] });

    const ends = await Promise.all([blocker, hasty, late, rival, ...neighbours].map((run) => run.result()));
    expect(ends.flatMap(outputOf).map((text) => text.length)).toEqual([7, 5, 4, 5, 3, 6, 20_000, 20_000]);
    const tags = ["a", "b", "blocker", "cancelled", "hasty", "holder", "late", "pay", "rival"];
    expect(lines("start").sort()).toEqual(tags.map((tag) => `start ${tag} 1`));
    expect(lines().indexOf("start rival 1")).toBeGreaterThan(lines().indexOf("end holder 1"));
    await cancelled.cancel();
    expect((await cancelled.result()).status).toBe("cancelled");
  });

  test("loses none of the calls that its workflow makes while it blocks", async () => {
    const { taskQueue, log, lines, saw } = queue();
    await serve(taskQueue);
    const run = await server.start("beside", { log, taskQueue });
    await saw("block");
    await run.approve({ approved: true });
    const shard = await shardOf(run);
    // The call that must confirm is left to time out. By then, so would the other have.
    const timedOut = async () =>
      (await shard.fetchHistory()).events?.some((event) => event.activityTaskTimedOutEventAttributes);
    await until(timedOut);
    writeFileSync(`${log}.unblock`, "");
    outputOf(await run.result());
    expect(lines("start").sort()).toEqual(["start blocker 1", "start pay 1", "start plain 1"]);
  });

  test("fails at its timeout, and 30 s later its worker exits and names the driver", async () => {
    const { taskQueue, start, lines } = queue();
    const worker = await serve(taskQueue);
    const run = await start({ tag: "stuck", blockMs: 600_000, step: { timeoutMs: 500 } });
    expect((await run.result()).error).toMatchObject({ code: "timeout", message: expect.stringContaining("blocked") });
    expect(worker.output()).not.toContain("exits");
    await worker.exited;
    await until(() => worker.output().includes('The worker exits: tool "plain" of the driver "plain" has blocked'));
    expect(lines("start")).toEqual(["start stuck 1"]);
  });

  test("in its schema fails at its timeout, and the schema is named", async () => {
    const { taskQueue, start, log } = queue();
    await serve(taskQueue);
    const run = await start({ tag: "stuck", blockMs: 600_000, inSchema: true, step: { timeoutMs: 500 } });
    const message = expect.stringContaining('the input schema of tool "plain" blocked');
    expect((await run.result()).error).toMatchObject({ code: "timeout", message });
    writeFileSync(`${log}.unblock`, "");
  });

  test("in a queue that an earlier call has started is not held to that call's timeout", async () => {
    const { taskQueue, start, lines } = queue();
    await serve(taskQueue);
    outputOf(await (await start({ tag: "first", blockMs: 0, queued: true, step: { timeoutMs: 2_000 } })).result());
    outputOf(await (await start({ tag: "second", blockMs: 35_000, queued: true })).result());
    expect(lines("start")).toEqual(["start first 1", "start second 1"]);
  });
});

describe.concurrent("a call that has not begun", () => {
  test("asks the server first if it mutates, however it is dispatched, and otherwise does not", {
    tags: ["openssl"],
  }, async () => {
    const { serveThroughGateway, start, lines, log } = queue();
    const gateway = await serveThroughGateway({ heartbeatIntervalMs: 3_000 });
    outputOf(await (await start({ tag: "plain" })).result());
    expect(gateway.heartbeats).toBe(0);

    for (const [tool, dispatch] of [
      ["pay", "activity"],
      ["put", "activity"],
      ["pay", "batch"],
    ] as const) {
      const [before, tag] = [gateway.heartbeats, `${tool}-${dispatch}`];
      let release = () => {};
      gateway.held = new Promise<void>((resolve) => (release = resolve));
      const run = await start({ tag, tool, step: { dispatch } });
      await until(() => gateway.heartbeats > before);
      const shard = await shardOf(run);
      await shard.terminate();
      release();
      await run.result();
    }
    // The server cannot confirm a local activity, so the call becomes an ordinary one.
    const local = await server.start("calls", {
      log,
      calls: [{ tag: "local", tool: "put", step: { dispatch: "local" } }],
    });
    outputOf(await local.result());
    const { events } = await (await shardOf(local)).fetchHistory();
    expect(events?.filter((event) => event.activityTaskCompletedEventAttributes)).toHaveLength(1);
    expect(lines("start")).toEqual(["start plain 1", "start local 1"]);
  });

  test("is made elsewhere with no gate when its worker is paused, and not again when that wakes", async () => {
    const { taskQueue, start, lines } = queue();
    // With one slot, it leaves no poll open that could take the call again.
    const paused = await serve(taskQueue, {
      env: { NAME: "paused" },
      options: { maxConcurrentActivityTaskExecutions: 1 },
    });
    const run = await start({ tag: "pay", tool: "pay", pauses: "paused" });
    const shard = await shardOf(run);
    await until(async () => (await shard.describe()).raw.pendingActivities?.[0]?.lastStartedTime);
    await serve(taskQueue);
    expect(outputOf(await run.result())).toEqual(["pay"]);
    process.kill(paused.pid, "SIGCONT");
    await paused.kill("SIGTERM");
    expect(lines("start")).toEqual(["start pay 1"]);
  });

  test("is not made again by a worker whose stalled link delivers it late, though it mutates nothing", async () => {
    const { taskQueue, start, lines } = queue();
    const link = await startLink(Number(server.address.split(":")[1]));
    stops.push(link.close);
    await serve(taskQueue, {
      options: { connection: { address: link.address }, maxConcurrentActivityTaskExecutions: 1 },
    });
    const request = { namespace: "default", taskQueue: { name: taskQueue }, taskQueueType: 2 };
    await until(async () => (await server.client.workflowService.describeTaskQueue(request)).pollers.length);
    link.stall();
    const run = await start({ tag: "read" });
    const shard = await shardOf(run);
    await until(async () => (await shard.describe()).raw.pendingActivities?.[0]?.lastStartedTime);
    const other = await serve(taskQueue);
    outputOf(await run.result());
    await other.kill("SIGTERM");
    link.resume();
    // The one slot is free for this call only once the late one has been dealt with.
    outputOf(await (await start({ tag: "next" })).result());
    expect(lines("start").filter((line) => line.includes("read"))).toHaveLength(1);
  });

  test("is sent again as it always was, if a worker of an older release refuses to confirm it", async () => {
    const { taskQueue, start, lines } = queue();
    const versions: number[] = [];
    // A worker refuses any version that it does not know, so this one takes 2 for such a version.
    const execute = ({ args: [invocation], ...input }: any, next: any) => {
      versions.push(invocation.v);
      return next({ ...input, args: [{ ...invocation, v: invocation.v === 1 ? 1 : 99 }] });
    };
    const { address, home } = server;
    const interceptors = { activity: [() => ({ inbound: { execute } })] };
    const worker = await createWorker({
      paths: [build],
      connection: { address },
      taskQueue,
      home,
      versioning: false,
      interceptors,
    });
    expect(outputOf(await worker.runUntil((await start({ tag: "pay", tool: "pay" })).result()))).toEqual(["pay"]);
    expect([versions, lines("start")]).toEqual([[2, 1], ["start pay 1"]]);
  });

  test("is not lost with its worker while it waits for a permit, but is once it has had one", async () => {
    const { taskQueue, start, saw, file, touch, lines } = queue();
    const doomed = await serve(taskQueue, { env: { NAME: "doomed" } });
    const [first, holder] = await Promise.all([
      start({ tag: "first", tool: "paySingle", after: file("first") }),
      start({ tag: "holder", tool: "single", after: file("holder") }),
    ]);
    await saw("start first", "start holder");
    const killer = await start({ tag: "killer", tool: "paySingle", kills: "doomed" });
    await untilHeardOf(killer);
    const waiters = await Promise.all([
      start({ tag: "pays", tool: "paySingle" }),
      start({ tag: "reads", tool: "single" }),
    ]);
    await Promise.all(waiters.map(untilHeardOf));
    touch("first");
    await doomed.exited;
    touch("holder");
    await serve(taskQueue);

    const ends = await Promise.all([first, holder, ...waiters].map((run) => run.result()));
    expect(ends.flatMap(outputOf)).toEqual(["first", "holder", "pays", "reads"]);
    expect((await killer.gates("each[0]/call")).metadata.pending).toMatchObject([{ reason: "outcome_unknown" }]);
    const starts = ["first 1", "holder 1", "holder 2", "killer 1", "pays 1", "reads 1"];
    expect(lines("start").sort()).toEqual(starts.map((each) => `start ${each}`));
    await killer.cancel();
  });
});

describe.concurrent("a worker's settings", () => {
  test("set the heartbeat's interval, warn of a limit on nothing, and leave stray errors to the program", async () => {
    const { taskQueue, log, file, saw } = queue();
    const limits = { plain: {}, plian: {}, "openai/gpt-5": {}, "opnai/gpt-5": {}, "claude-code": {} };
    const worker = await serve(taskQueue, { options: { heartbeatIntervalMs: 200_000, config: { limits } } });
    expect([...worker.output().matchAll(/"limits" has "(.*?)"/g)].map(([, name]) => name)).toEqual([
      "plian",
      "opnai/gpt-5",
    ]);

    const start = (input: object) =>
      server.client.workflow.start("call", { taskQueue, workflowId: randomUUID(), args: [{ log, ...input }] });
    const slow = await start({ tag: "slow", after: file("never") });
    await saw("start slow");
    const { events } = await slow.fetchHistory();
    const scheduled = events?.find((event) => event.activityTaskScheduledEventAttributes);
    expect(Number(scheduled?.activityTaskScheduledEventAttributes?.heartbeatTimeout?.seconds)).toBe(600);

    // The other worker gives its activities 10 s, so this one must heartbeat sooner than it would like.
    const hurried = await server.start("calls", { log, taskQueue, calls: [{ tag: "hurried", after: file("never") }] });
    await untilHeardOf(hurried);
    expect((await slow.describe()).raw.pendingActivities?.[0]?.lastHeartbeatTime).toBeFalsy();
    await hurried.cancel();
    await hurried.result();

    const stray = await start({ tag: "stray", stray: "later" });
    expect(await worker.exited).toEqual([1, null]);
    await Promise.allSettled([slow.terminate(), stray.terminate()]);
  });
});

describe("a stray error", () => {
  test("is not what a worker's failure to start counts as: that still ends its program", async () => {
    const options = { catchStrayErrors: true, paths: [join(server.home, "absent.ts")] };
    await expect(serve(queue().taskQueue, { options })).rejects.toThrow(/the worker exited:.*absent\.ts/s);
  });

  test("is logged without secrets by `perdure worker`, which fails only the call that caused it", async () => {
    const { taskQueue, start, saw, file, touch, lines } = queue();
    const secret = "s3cr3t-of-the-service";
    const env = {
      TEMPORAL_ADDRESS: server.address,
      PERDURE_HOME: server.home,
      PERDURE_TASK_QUEUE: taskQueue,
      PERDURE_VERSIONING: "off",
      SERVICE_TOKEN: secret,
    };
    const worker = launch(["worker", build], { env, cwd: server.home });
    const innocent = await start({ tag: "innocent", tool: "pay", after: file("done") });
    await saw("start innocent");

    const after = file("never");
    const caught = { after, step: { dispatch: "batch" } };
    const [rejection, timer, later] = await Promise.all(
      [
        [{ tag: "rejection", stray: "rejection", after }],
        [
          { tag: "sibling", step: caught.step },
          { tag: "timer", stray: "timer", ...caught },
        ],
        [{ tag: "later", stray: "later" }],
      ].map(async (calls) => (await start(...(calls as Call[]))).result()),
    );
    expect(rejection?.error).toMatchObject({ code: "tool_failed", message: expect.stringContaining("each[0]/call") });
    expect(rejection?.error?.message).toContain("left a promise rejected: rejection with [redacted]");
    expect(timer?.error).toMatchObject({ code: "tool_failed", message: expect.stringContaining("each[1]/call") });
    expect(later?.status).toBe("succeeded");
    await worker.says('tool "plain" of the driver "plain" threw where nothing could catch it: later with [redacted]');
    touch("done");
    expect(outputOf(await innocent.result())).toEqual(["innocent"]);
    expect(lines("start innocent")).toHaveLength(1);
    expect(worker.output.stderr).not.toContain(secret);
  });
});
