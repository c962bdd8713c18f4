import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { afterAll, describe, expect, test } from "vitest";
import { perdure } from "../cli/perdure.js";
import { callsOf, range } from "../engine/fixtures/probe.js";
import {
  describeHosts,
  inProcessHost,
  outputOf,
  type TestRun,
  temporalHost,
  temporalRun,
  temporalServer,
} from "../support/hosts.js";
import { until } from "../support/until.js";
import * as flows from "./fixtures/events.js";

const paths = [`${import.meta.dirname}/fixtures/events.ts`];
const temporal = temporalHost(paths);
const unserved = temporalServer();

const release = async (run: TestRun) => (await until(() => callsOf(run.id)[0])).release();
const runOf = (id: string) => temporalRun(temporal.client.workflow.getHandle(id));
const event = (name: string) => ({ event: name, payload: name.toUpperCase() });

/** Sends events so that the run sees them at once. On Temporal, that takes one signal. */
async function together(run: TestRun & { handle?: any }, ...names: string[]) {
  const messages = names.map((name) => ({ type: "forwarded", answer: { kind: "suspend", ...event(name) } }));
  await (run.handle?.signal("perdure.message", messages) ?? Promise.all(names.map((name) => run.resume(event(name)))));
}

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test.for([
    ["a", "b"],
    ["b", "a"],
  ])("of the held events %s and %s, the first wins a race, and the second stays held", async ([first, second]) => {
    const run = await host.start(flows.heldForRace);
    await together(run, first!, second!);
    await release(run);
    const envelope = await run.result();
    expect(outputOf(envelope)).toEqual([first, first!.toUpperCase(), second!.toUpperCase()]);
    expect(envelope.metadata).not.toHaveProperty("unused_events");
  });

  test.for([
    ["a", "b"],
    ["b", "a"],
  ])("of %s and %s at once, a loser's gate in a child takes neither", async (names) => {
    const run = await host.start(flows.raceWithChild);
    await run.gates("race/a/wait-a", "race/b/child/wait-b");
    await together(run, ...names);
    expect(outputOf(await run.result())).toEqual(["a", "A", "B"]);
  });

  test("a loser's `finally` still gets its event", async () => {
    const run = await host.start(flows.loserCleansUp);
    await run.gates("race/a/wait-a", "race/b/child/wait-b");
    await together(run, "bye", "a");
    const envelope = await run.result();
    expect([outputOf(envelope).winner, envelope.metadata.unused_events]).toEqual(["a", undefined]);
  });

  test("events that were held and never used are listed, with the reason", async () => {
    const run = await host.start(flows.heldThenPaid);
    await run.resume({ event: "refunded", id: "e1", key: "k", payload: 0 });
    for (const payload of ["twelve", 12, 13]) await run.resume({ event: "paid", payload });
    await release(run);
    const ended = "the run ended before any gate asked for it";
    expect((await run.result()).metadata.unused_events).toEqual([
      { event: "paid", payload: "twelve", reason: expect.stringContaining("expected number") },
      { event: "refunded", id: "e1", key: "k", payload: 0, reason: ended },
      { event: "paid", payload: 13, reason: ended },
    ]);
  });

  test("the list of unused events stays small, in a cancelled run too", async () => {
    const run = await host.start(flows.paid);
    await run.resume({ event: "e".repeat(5_000), payload: "x".repeat(50_000) });
    await together(run, ...range(300).map((n) => `stray ${n} ${"y".repeat(300)}`));
    await run.cancel();
    const { unused_events: listed, unused_events_count: count } = (await run.result()).metadata;
    expect([count, listed?.[0]?.payload]).toEqual([301, { preview: expect.any(String), bytes: expect.any(Number) }]);
    expect(JSON.stringify(listed).length).toBeLessThan(17_000);
  });
});

describe("orStart", { tags: ["temporal"], concurrent: true }, () => {
  const { address, taskQueue, home } = temporal;
  const client = createClient({ address, taskQueue, home });
  afterAll(() => client.close());

  test("starts the run with its input and options, and says that the event was taken", async () => {
    const id = randomUUID();
    const sent = { event: "paid", payload: 12, id: "e1", orStart: { workflow: "paid", input: "in", priority: 2 } };
    expect(await client.resume(id, sent)).toEqual({ outcome: "taken", step: "wait", created: true });
    expect(outputOf(await runOf(id).result())).toEqual(["in", 12]);
    const { events } = await runOf(id).handle.fetchHistory();
    expect(events![0]!.workflowExecutionStartedEventAttributes!.priority!.priorityKey).toBe(2);
    expect(events![1]!.workflowExecutionSignaledEventAttributes!.signalName).toBe("resume");

    const { runId } = await runOf(id).handle.describe();
    expect(await client.resume(id, sent)).toMatchObject({
      outcome: "refused",
      created: false,
      reason: expect.stringContaining("has ended"),
    });
    expect((await runOf(id).handle.describe()).runId).toBe(runId);
  });

  test("makes one run of webhooks that come at once, out of order and repeated", async () => {
    const id = randomUUID();
    const send = (name: string) => client.resume(id, { ...event(name), id: name, orStart: { workflow: "two" } });
    const receipts = await Promise.all(["paid", "placed", "paid", "placed"].map(send));
    expect(receipts.filter(({ created }) => created)).toHaveLength(1);
    expect(await send("paid")).toMatchObject({ outcome: "duplicate", created: false });
    await send("done");
    const envelope = await runOf(id).result();
    expect(outputOf(envelope)).toEqual({ first: "PLACED", second: "PAID", last: "DONE" });
    expect(envelope.metadata).not.toHaveProperty("unused_events");
  });

  test("says when the payload is refused, and sends nothing to a run of another workflow", async () => {
    const id = randomUUID();
    const wrong = await client.resume(id, { event: "paid", payload: "twelve", orStart: { workflow: "paid" } });
    expect(wrong).toMatchObject({
      outcome: "refused",
      created: true,
      reason: expect.stringContaining("expected number"),
    });
    const other = client.resume(id, { event: "paid", payload: 1, orStart: { workflow: "two" } });
    await expect(other).rejects.toThrow('is a run of the workflow "paid", not of "two"');
    await client.resume(id, { event: "paid", payload: 2 });
    expect(outputOf(await runOf(id).result())[1]).toBe(2);
  });

  test("holds the event for a run that is queued", async () => {
    const first = await temporal.start(flows.single);
    await first.gates("wait");
    const id = randomUUID();
    expect(await client.resume(id, { ...event("paid"), orStart: { workflow: "single" } })).toEqual({
      outcome: "held",
      created: true,
    });
    expect((await client.status(id)).status).toBe("queued");
    await first.resume(event("paid"));
    expect(outputOf(await runOf(id).result())).toBe("PAID");
  });

  test.for([
    [{ orStart: "paid" }, '"orStart" must name a workflow'],
    [{ orStart: { workflow: "paid", inptu: 1 } }, 'unknown field "inptu"'],
    [{ orStart: { workflow: "paid" }, stpe: "wait" }, "is not one of its fields"],
  ] as const)("refuses %j, and starts nothing", async ([fields, message]) => {
    const id = randomUUID();
    await expect(client.resume(id, { event: "paid", ...fields } as never)).rejects.toThrow(message);
    await expect(client.status(id)).rejects.toMatchObject({ code: "unknown_run" });
  });
});

describe("the CLI", { tags: ["temporal"] }, () => {
  test("starts a run with --or-start, and refuses a run's flags without it", async () => {
    const { address, taskQueue, home } = temporal;
    const id = randomUUID();
    const env = { TEMPORAL_ADDRESS: address, PERDURE_TASK_QUEUE: taskQueue, PERDURE_HOME: home };
    const command = (...flags: string[]) =>
      perdure(["resume", id, "paid", "--payload", "12", "-i", '"in"', ...flags], { env, cwd: home });
    expect(await command()).toMatchObject({ code: 2, stderr: expect.stringContaining("--or-start") });
    expect((await command("--or-start", "paid", "--priority", "1")).stderr).toMatch(/Started the run.*Resumed wait/s);
    expect(outputOf(await runOf(id).result())).toEqual(["in", 12]);
  });
});

test("an event that came in time while no worker ran beats the race's sleep", { tags: ["temporal"] }, async () => {
  const { address, taskQueue, home } = unserved;
  const serve = async <T>(work: () => Promise<T>) =>
    (await createWorker({ paths, connection: { address }, taskQueue, home })).runUntil(work);
  const run = await unserved.start(flows.deadline);
  await serve(() => run.gates("race/b/wait-b"));
  await run.resume(event("b"));
  await until(
    () => run.handle.fetchHistory(),
    ({ events }) => events!.some((each) => each.timerFiredEventAttributes),
  );
  expect(outputOf(await serve(() => run.result()))).toEqual({ winner: "b", output: "B" });
});
