// @module-tag temporal
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client } from "@temporalio/client";
import { createClient } from "perdure/client";
import { checkReplay } from "perdure/testing";
import { createWorker } from "perdure/worker";
import { afterAll, describe, expect, test } from "vitest";
import { historiesOf } from "../../dist/client/histories.js";
import { openStorage } from "../../dist/storage/index.js";
import { recordHistories } from "../../dist/testing/record-histories.js";
import { callsOf, labelsOf, range } from "../engine/fixtures/probe.js";
import { outputOf, temporalHost, temporalRun } from "../support/hosts.js";
import { until } from "../support/until.js";
import { continued, expire, fill } from "./fill.js";
import { broken } from "./workflows.js";

const workflows = join(import.meta.dirname, "workflows.ts");
const temporal = temporalHost(workflows);
const { address, taskQueue, home } = temporal;
const client = createClient({ address, taskQueue, home });
afterAll(() => client.close());

const tick = (n: number, event = "tick") => ({ event, id: `${event} ${n}`, payload: n });
const next = (id: string) => continued(temporal.client, id);

async function historyCount(id: string) {
  const run = await temporal.client.workflow.getHandle(id).describe();
  return (await historiesOf({ temporal: temporal.client, namespace: "default" } as never, run)).retained.length;
}

async function collect(id: string, cursor?: string) {
  const events = [];
  for await (const event of client.stream(id, { cursor })) events.push(event);
  return events;
}
const namesOf = (events: any[]) => events.map(({ type, step = "" }) => `${type} ${step}`.trim());

describe.concurrent("a root whose history is full", () => {
  test("takes each event once and in order, while events, duplicates and updates go on arriving", async () => {
    const run = await temporal.start("events", 60);
    await run.gates("l[0]/l-event");
    const filling = (async () => [await next(run.id), await next(run.id)])();
    for (const n of range(59)) {
      if (n % 2 === 0) await run.resume(tick(n));
      else expect((await client.resume(run.id, tick(n))).outcome).toMatch(/taken|held|queued/);
      await run.resume(tick(n >> 1));
    }
    await filling;
    expect((await client.resume(run.id, tick(0))).outcome).toBe("duplicate");
    await run.resume(tick(59));

    const envelope = await run.handle.result();
    expect(outputOf(envelope)).toBe(60);
    expect(envelope.metadata.progress).toEqual({ succeeded: 125 });
    expect(envelope.steps).toHaveLength(125);
    const [before, after] = ["before", "after"].map((step) => envelope.steps.find(({ id }: any) => id === step).output);
    expect(after).toEqual(before);
    expect(labelsOf(run.id)).toEqual(["open", "before", "after"]);
    expect(await historyCount(run.id)).toBe(3);
  });

  test("holds a burst of 1,500 events for a loop that has not begun, through a checkpoint", async () => {
    const run = await temporal.start("events", 1_501);
    await run.gates("l[0]/l-event");
    // The first gate is answered last, so that all the others have to be held.
    const messages = range(1_500).map((n) => ({
      type: "forwarded",
      answer: { kind: "suspend", ...tick(n + 1), step: `l[${n + 1}]/l-event` },
    }));
    await run.handle.signal("perdure.message", messages);
    await next(run.id);
    await run.resume(tick(0));
    expect(outputOf(await run.result())).toBe(1_501);
  });

  test("takes what has piled up with no worker, and a plain client follows it past a large input and checkpoint", async (t) => {
    const plain = new Client({ connection: temporal.client.connection });
    const queue = `late-${randomUUID()}`;
    const args = ["i".repeat(100_000)];
    const handle = await plain.workflow.start("backlog", { taskQueue: queue, workflowId: randomUUID(), args });
    for (const n of range(3)) await handle.signal("resume", { event: "part", payload: String(n).repeat(20_000) });
    // These pass the size at which a history that cannot take a checkpoint fails.
    for (const _ of range(10)) await fill(temporal.client, handle.workflowId);
    const worker = await createWorker({ paths: [workflows], connection: { address }, taskQueue: queue, home });
    const running = worker.run();
    t.onTestFinished(() => {
      worker.shutdown();
      return running;
    });
    expect(outputOf(await handle.result())).toEqual([100_000, 20_000]);
    expect(await historyCount(handle.workflowId)).toBe(2);
  });

  test("continues while parked, and its gate, hook, stream and held answers do not notice", async () => {
    const run = await temporal.start("parked");
    const { metadata, timestamps } = await run.until(({ metadata }) => metadata.parked);
    const live = collect(run.id);
    await run.resume({ event: "file", payload: "f".repeat(200_000) });
    await next(run.id);
    await next(run.id);
    const later = await client.status(run.id);
    expect(later.metadata).toEqual(metadata);
    expect(later.timestamps.started_at).toBe(timestamps.started_at);
    expect(later.logs.filter(({ message }) => message.includes("ballast"))).toHaveLength(6);

    expect(await client.approve(run.id, { approved: true })).toEqual({ outcome: "taken", step: "review" });
    expect(outputOf(await client.result(run.id))).toEqual([100_000, 200_000, metadata.pending?.[0]?.value]);
    expect(labelsOf(run.id).sort()).toEqual([
      "closed review after post of review",
      "closed upload after post of upload",
      "opened review",
      "opened upload",
    ]);
    expect(new Set(callsOf(run.id).map(({ key }) => key)).size).toBe(4);

    const events = await live;
    const gated = (step: string) =>
      ["step_started", "gate_opened", "gate_closed", "step_ended"].map((type) => `${type} ${step}`);
    const plain = (step: string) => [`step_started ${step}`, `step_ended ${step}`];
    expect(namesOf(events)).toEqual([
      ...plain("big"),
      ...gated("review"),
      ...gated("upload"),
      ...plain("sizes"),
      "run_ended",
    ]);
    for (const index of [1, 3, 4])
      expect(namesOf(await collect(run.id, events[index]?.cursor))).toEqual(namesOf(events.slice(index + 1)));
  });

  test("is one run to a list, and keeps its memo, its priority, its attributes and its version", async () => {
    const workflowId = randomUUID();
    const options = { taskQueue, workflowId, memo: { team: "billing" }, priority: { priorityKey: 2 } };
    const run = temporalRun(await temporal.client.workflow.start("guarded-call", options));
    const { metadata } = await run.gates("pay");
    const first = await run.handle.describe();
    await next(run.id);
    const second = await run.handle.describe();
    expect(second).toMatchObject({ memo: { team: "billing" }, priority: { priorityKey: 2 } });
    expect(second.searchAttributes).toMatchObject({ PerdureStatus: ["approval_required"], PerdureRoot: [run.id] });
    const versionOf = ({ raw }: typeof first) => raw.workflowExecutionInfo?.versioningInfo?.deploymentVersion?.buildId;
    await until(async () => versionOf(await run.handle.describe()) === versionOf(first));

    const indexed = `WorkflowId = '${run.id}'`;
    await until(
      async () => (await temporal.client.workflow.count(`${indexed} AND ExecutionStatus = 'ContinuedAsNew'`)).count,
    );
    await until(async () => (await temporal.client.workflow.count(indexed)).count === 2);
    const { runs } = await client.list({ workflow: "guarded-call" });
    expect(runs).toMatchObject([{ run_id: run.id, status: "approval_required" }]);
    expect(Math.abs(Date.parse(runs[0]?.started_at as string) - first.startTime.getTime())).toBeLessThan(2);
    expect((await client.pending({ workflow: "guarded-call" })).gates).toMatchObject(metadata.pending as object[]);

    await run.approve({ approved: true });
    expect(outputOf(await run.result())).toBe(Object(metadata.pending?.[0]?.value).value);
  });

  test("continues while it sleeps, and a cancellation then ends the sleep", async () => {
    const run = await temporal.start("sleeper");
    const { steps } = await run.until(({ steps }) => steps.length > 0);
    await next(run.id);
    expect((await run.status()).steps).toEqual(steps);
    expect(await client.cancel(run.id, { reason: "enough" })).toEqual({ requested: true });
    expect(await client.result(run.id)).toMatchObject({
      cancellation: { reason: "enough" },
      steps: [{ status: "cancelled" }],
    });
  });

  test("undoes what an earlier history did", async () => {
    const run = await temporal.start("events", 5);
    await run.gates("l[0]/l-event");
    await next(run.id);
    await run.cancel();
    expect((await run.result()).metadata.compensation).toMatchObject({ undone: ["open"] });
    expect(labelsOf(run.id)).toEqual(["open", "before", "close"]);
  });

  test("waits for a call to end, and continues at the next step", async () => {
    const run = await temporal.start("busy");
    const call = await until(() => callsOf(run.id)[0]);
    await fill(temporal.client, run.id);
    await run.until(({ logs }) => logs.length === 3);
    expect(await historyCount(run.id)).toBe(1);
    call.release();
    await run.gates("next");
    expect([await historyCount(run.id), labelsOf(run.id)]).toEqual([2, ["slow"]]);
    await run.cancel();
  });

  test("continues with a loop in each branch of a parallel", async () => {
    const run = await temporal.start("two-loops", 6);
    for (const n of range(6)) {
      if (n === 3) await run.gates("both/left/a[3]/a-event", "both/right/b[3]/b-event").then(() => next(run.id));
      await Promise.all([run.resume(tick(n)), run.resume(tick(n, "tock"))]);
    }
    const envelope = await run.result();
    expect([outputOf(envelope), envelope.child_run_refs]).toEqual([{ left: 6, right: 6 }, []]);
  });

  test("has nested subworkflows make way between two steps, and goes on with them afterwards", async () => {
    const run = await temporal.start("nested", 1_000);
    const live = collect(run.id);
    await run.gates("outer/inner/l[0]/l-event");
    await fill(temporal.client, run.id);
    let sent = 0;
    const gateAfterNext = async () => {
      await run.resume(tick(sent++));
      return (await run.gates(`outer/inner/l[${sent}]/l-event`)).metadata.pending?.[0]?.run_id;
    };
    await until(gateAfterNext, (holder) => holder === `${run.id}/outer/inner+2`);
    await gateAfterNext();
    expect(await historyCount(run.id)).toBe(2);
    await run.cancel();
    expect((await run.result()).metadata.compensation).toMatchObject({ undone: ["outer/open"] });
    expect(labelsOf(run.id)).toEqual(["open", "close"]);
    const names = namesOf(await live);
    expect(names).toEqual([...new Set(names)]);
    expect(names).toEqual(expect.arrayContaining(["step_started outer/inner/l", "step_ended outer/inner/l"]));
    expect(names).not.toContain("omitted");
  });

  test("is still open to its schedule, which skips the next run", async () => {
    const { id } = await client.schedules.create({
      id: randomUUID(),
      workflow: "events",
      input: 1,
      cron: "0 0 29 2 *",
    });
    const { runId } = (await client.schedules.trigger(id)) as { runId: string };
    const run = temporalRun(temporal.client.workflow.getHandle(runId));
    await run.gates("l[0]/l-event");
    await next(runId);
    expect(await client.schedules.trigger(id)).toMatchObject({ outcome: "skipped", open: [runId] });
    await run.resume(tick(0));
    const { steps } = await run.result();
    expect(steps.find(({ id }) => id === "after")?.output).toHaveProperty("scheduledAt");
    await client.schedules.delete(id);
  });

  test("leaves histories that are all recorded, and replay", async () => {
    const run = await temporal.start("parked");
    await run.gates("review");
    await next(run.id);
    await run.cancel();
    await run.result();
    const source = { connection: temporal.client.connection, namespace: "default", storage: openStorage({ home }) };
    const histories = join(home, "recorded");
    await recordHistories(source, run.id, histories);
    expect(await checkReplay({ paths: [workflows], histories })).toEqual({ replayed: 2 });
  });

  test("went on in segments before there were checkpoints, and such a history replays", async () => {
    const histories = join(import.meta.dirname, "segmented");
    expect((await checkReplay({ paths: [join(histories, "workflow.mjs")], histories })).replayed).toBeGreaterThan(1);
  });

  test("cannot be imitated by a start that brings a real checkpoint", async () => {
    const run = await temporal.start("order", randomUUID());
    await run.gates("pause");
    await next(run.id);
    const { events } = await run.handle.fetchHistory();
    const { payloads } = events?.[0]?.workflowExecutionStartedEventAttributes?.input ?? {};
    const checkpoint = JSON.parse(Buffer.from(payloads?.[2]?.data as Uint8Array).toString());
    expect(checkpoint.$perdure).toBe("checkpoint");

    const workflowId = randomUUID();
    const args = [workflowId, {}, checkpoint];
    const forged = temporalRun(await temporal.client.workflow.start("order", { taskQueue, workflowId, args }));
    await forged.gates("pause");
    expect(labelsOf(workflowId)).toEqual(["reserve"]);
    await Promise.all([run.cancel(), forged.cancel()]);
  });
});

describe.concurrent("a retry of a run that has continued", () => {
  /** Runs an order that takes a checkpoint at its gate, and then fails to ship. Its id is the tag of its calls. */
  async function failedOrder(workflow = "order", gate = "pause") {
    const id = randomUUID();
    broken().add(`${id}:ship`);
    await client.start(workflow, id, { id });
    await temporalRun(temporal.client.workflow.getHandle(id)).gates(gate);
    const first = await next(id);
    await client.approve(id, { approved: true });
    expect((await client.result(id)).status).toBe("failed");
    return { id, first, mend: () => broken().delete(`${id}:ship`) };
  }
  const retried = async (id: string, options = {}) => client.result((await client.retry(id, options)).runId);

  test("starts from the checkpoint, needs no earlier history, and refuses to go back into one that is gone", async () => {
    const { id, first, mend } = await failedOrder();
    await expire(temporal.client, id, first);
    await expect(client.retry(id, { from: "reserve" })).rejects.toMatchObject({ code: "history_expired" });
    expect(namesOf(await collect(id)).slice(-2)).toEqual(["omitted", "run_ended"]);

    expect((await retried(id)).status).toBe("failed");
    mend();
    const envelope = await retried(id);
    expect(outputOf(envelope)).toBe("reserve");
    expect(envelope.steps[0]).toMatchObject({ id: "pause", reused: true });
    expect(labelsOf(id)).toEqual(["reserve", "charge", "ship", "ship", "ship"]);
    expect(
      new Set(
        callsOf(id)
          .slice(2)
          .map(({ key }) => key),
      ).size,
    ).toBe(1);
  });

  test("starts from the top if a step before the checkpoint has been undone", async () => {
    const { id, mend } = await failedOrder("undoable-order");
    mend();
    expect(outputOf(await retried(id))).toBe("reserve");
    expect(labelsOf(id)).toEqual(["reserve", "charge", "ship", "release", "reserve", "ship"]);
  });

  test("tries a failed step again, though the checkpoint was taken in its catch", async () => {
    const { id, mend } = await failedOrder("caught-order", "ship/pause");
    mend();
    const { steps } = await retried(id);
    expect(steps.map(({ id, status_detail }) => [id, status_detail])).toEqual([
      ["reserve", undefined],
      ["ship", undefined],
    ]);
    expect(labelsOf(id, "done")).toEqual(["reserve", "ship"]);
  });

  test("that started from the checkpoint can itself be forked before it", async () => {
    const { id, mend } = await failedOrder();
    mend();
    const { run_id } = await retried(id);
    const fork = await client.retry(run_id, { from: "reserve" });
    await temporalRun(temporal.client.workflow.getHandle(fork.runId)).gates("pause");
    expect(labelsOf(id, "done")).toEqual(["reserve", "charge", "ship", "reserve"]);
    await client.cancel(fork.runId);
  });

  test("refuses if the history of a child is gone", async () => {
    const { id } = await failedOrder();
    const child = await temporal.client.workflow.getHandle(`${id}/each[0-0]`).describe();
    await expire(temporal.client, child.workflowId, child.runId);
    await expect(client.retry(id)).rejects.toMatchObject({
      code: "history_expired",
      message: expect.stringContaining("each[0-0]"),
    });
  });
});
