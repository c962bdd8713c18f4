// @module-tag temporal
import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { awaitRun } from "../../dist/cli/mcp/await-run.js";
import { ParkDetector } from "../../dist/cli/park-detector.js";
import { standingGates } from "../../dist/cli/standing-gates.js";
import { openContext } from "../../dist/client/context.js";
import { openStorage } from "../../dist/storage/index.js";
import { getJournal, putJournal } from "../../dist/storage/journal.js";
import { continued } from "../checkpoints/fill.js";
import { callsOf, labelsOf } from "../engine/fixtures/probe.js";
import { outputOf, statusesOf, temporalHost, temporalRun } from "../support/hosts.js";
import { until } from "../support/until.js";
import { mended } from "./workflows.js";

const temporal = temporalHost(`${import.meta.dirname}/workflows.ts`);
const { address, taskQueue, home } = temporal;
const client = createClient({ address, taskQueue, home });
afterAll(() => client.close());

const attach = (id: string) => temporalRun(temporal.client.workflow.getHandle(id));
const retry = async (id: string, options = {}) => attach((await client.retry(id, options)).runId);

describe.concurrent("a retry", () => {
  test("runs a race's winner alone, as does the retry of that, and a fork inside the winner", async () => {
    const tag = randomUUID();
    const run = await temporal.start("decided", tag);
    await run.resume({ event: "go" });
    await run.result();
    const second = await retry(run.id);
    await second.result();
    mended().add(tag);
    for (const options of [{}, { from: "race/first/b" }]) {
      const envelope = await (await retry(second.id, options)).result();
      expect([outputOf(envelope), statusesOf(envelope)["race/second/other"]]).toEqual(["first", "skipped"]);
    }
  });

  test.for([
    ["awaited-here", "race/paid/paid"],
    ["awaited-in-child", "race/paid/inner/paid"],
  ] as const)("lets the other branches join a winner that must wait anew, in %s", async ([id, step]) => {
    const tag = randomUUID();
    const run = await temporal.start(id, tag);
    await run.resume({ event: "paid", key: run.id });
    await run.result();
    const second = await retry(run.id);
    await second.gates(step, "race/late/expired");
    // A subworkflow with an open gate does not make way for a checkpoint.
    if (id === "awaited-here") await continued(temporal.client, second.id);
    await second.resume({ event: "expired" });
    await second.result();
    mended().add(tag);
    expect(outputOf(await (await retry(second.id)).result())).toBe("late");
  });

  test("spaces the reminders of a race again, though another branch has failed it", async () => {
    const run = await temporal.start("nagged");
    await run.gates("race/answer/review", "race/remind/never");
    await run.approve({ approved: false });
    await run.result();
    const second = await retry(run.id);
    const { steps } = await second.gates("race/answer/review", "race/remind/never");
    expect(steps.find(({ id }) => id === "race/remind/first")).not.toHaveProperty("reused");
    await second.cancel();
  });

  test("races again once the winner's work has been undone", async () => {
    const tag = randomUUID();
    const run = await temporal.start("decided-then-undone", tag);
    await run.approve({ approved: true, step: "race/first/go" });
    expect((await run.result()).metadata.compensation?.undone).toEqual(["race/first/a"]);
    mended().add(tag);
    const second = await retry(run.id);
    await second.resume({ event: "other" });
    expect(outputOf(await second.result())).toBe("second");
  });

  test("gives a deadline that has failed a race its time again", async () => {
    const first = await temporal.run("deadline");
    const { steps } = await (await retry(first.run_id)).result();
    expect(steps.find(({ id }) => id === "race/late/wait")).not.toHaveProperty("reused");
  });

  test("runs every finally again, with new keys, but for that of a subworkflow whose success stands", async () => {
    const tag = randomUUID();
    const first = await temporal.run("closing-retried", tag);
    mended().add(tag);
    const second = await retry(first.run_id);
    await second.result();
    expect(labelsOf(`tag ${tag}`)).toEqual([
      ...["stands succeeded", "undone succeeded", "failed failed", "root failed", "same"],
      ...["undone succeeded", "failed succeeded", "root succeeded", "same"],
    ]);
    expect(new Set(callsOf(`tag ${tag}`).map(({ key }) => key)).size).toBe(9);
  });

  test("does again what a race had done before a checkpoint, and has undone since", async () => {
    const tag = randomUUID();
    const run = await temporal.start("reminded", tag);
    await run.gates("race/answer/review", "race/remind/again[0]/tick");
    await continued(temporal.client, run.id);
    await run.approve({ approved: true });
    await run.result();
    expect(labelsOf(run.id).slice(2)).toEqual(["undo-book", "undo-hold", "report failed"]);
    mended().add(tag);
    const second = await retry(run.id);
    expect((await second.result()).status).toBe("succeeded");
    expect(labelsOf(second.id)).toContain("hold");
  });

  test("tries the items again that were too many to fail, and a later one keeps their successes", async () => {
    const tag = randomUUID();
    const first = await temporal.run("outage-retried", tag);
    mended().add(tag);
    const second = await (await retry(first.run_id)).result();
    expect([first.error.code, second.error.code]).toEqual(["max_failures", "down"]);
    mended().add(`${tag}-last`);
    expect(outputOf(await (await retry(second.run_id)).result())).toBe(0);
  });
});

test("a client finds and answers a gate in the finally of a run that is being cancelled", async () => {
  const run = await temporal.start("closing-at-gate", "wait");
  await run.gates("sub/if-wait/review");
  const before = await run.status();
  await client.cancel(run.id);
  await run.gates("sub/finally/sure");
  // The commands that follow a run stop at this gate, but not at one that the cancellation has yet to close.
  const context = openContext({ address, taskQueue, home });
  onTestFinished(() => context.close());
  const detector = new ParkDetector(context);
  await until(async () => detector.isParked(await run.status()));
  const seen = await awaitRun({ client, context }, run.id, 600, new AbortController().signal);
  expect(standingGates(seen).map(({ step }) => step)).toEqual(["sub/finally/sure"]);
  expect(standingGates({ ...seen, metadata: before.metadata })).toEqual([]);
  await until(async () => JSON.stringify(await client.list({ status: "cancelling" })).includes(run.id));
  const { gates } = await client.pending({ workflow: "closing-at-gate", approver: "ann" });
  expect(gates.map(({ step }) => step)).toEqual(["sub/finally/sure"]);
  expect(await client.approve(run.id, { approved: true, step: "finally/sur" })).toMatchObject({ outcome: "refused" });
  for (const step of ["finally/sure", "sub/finally/sure"]) await client.approve(run.id, { approved: true, step });
  expect((await run.result()).status).toBe("cancelled");
});

describe.concurrent("a detached run", () => {
  test("outlives its parent with its options, is listed, is retried by itself, and is started once", async () => {
    const tag = randomUUID();
    const parent = await temporal.run("sender", tag, { tags: { customer: tag }, maxTotalCostUsd: 1 });
    mended().add(tag);
    const { runId } = outputOf(await (await retry(parent.run_id)).result());
    expect(runId).toBe(`${parent.run_id}/send`);

    const errand = attach(runId);
    expect((await errand.gates("review")).metadata.tags).toEqual({ customer: tag });
    await until(async () => JSON.stringify(await client.list({ workflow: "errand" })).includes(runId));
    await errand.approve({ approved: true });
    expect((await errand.result()).error.code).toBe("down");
    mended().add(`${tag}-errand`);
    const again = await retry(runId);
    expect((await client.result(again.id)).outputs.result).toEqual({ id: again.id, at: new Date(0), size: 3_000_000 });
  });

  test("is not started again by the retry of a parent that was terminated before it could note the start", async () => {
    const tag = randomUUID();
    const parent = await temporal.run("sender", tag);
    const errand = attach(`${parent.run_id}/send`);
    await errand.cancel();
    const closed = await errand.result();
    // No test could time that termination, so this takes a retry's journal, and removes the note.
    const { events } = await (await retry(parent.run_id)).handle.fetchHistory();
    const [, options] = events![0]!.workflowExecutionStartedEventAttributes!.input!.payloads!;
    const { retryOf } = JSON.parse(Buffer.from(options!.data!).toString());
    const storage = openStorage({ home });
    const whole = await getJournal(storage, retryOf.journal);
    const journal = await putJournal(storage, {
      ...whole,
      entries: whole.entries.filter(({ step }) => step !== "send"),
    });

    const { steps } = await temporal.run("sender", tag, { retryOf: { ...retryOf, journal } });
    expect(steps[1]).toMatchObject({ id: "send", output: { runId: errand.id } });
    expect(steps[1]).not.toHaveProperty("reused");
    expect((await errand.handle.describe()).runId).toBe(closed.replay.run_id);
  });

  test("is started from an item, and waits for its own workflow's concurrency", async () => {
    const runs = outputOf(await temporal.run("sender-of-many", randomUUID())).map(({ runId }: any) => attach(runId));
    const statuses = async () => Promise.all(runs.map(async (run: any) => (await run.status()).status));
    await until(statuses, (found) => String(found.toSorted()) === "approval_required,queued");
    await Promise.all(runs.map((run: any) => run.cancel()));
  });

  test("is refused for a workflow that a body makes, which no run could find", async () => {
    expect((await temporal.run("sender-of-closure")).error).toMatchObject({
      code: "unknown_workflow",
      data: { step: "each[0]/send" },
    });
  });
});
