// @module-tag temporal

import { randomUUID } from "node:crypto";
import { createHandler } from "perdure/http";
import { describe, expect, test } from "vitest";
import { openContext } from "../../dist/client/context.js";
import { Hold } from "../../dist/client/upgrade/hold.js";
import { planUpgrade } from "../../dist/client/upgrade/plan-upgrade.js";
import { isStill, standingsOf } from "../../dist/client/upgrade/standings.js";
import { useEndpoint } from "../agents/endpoint.js";
import { continued, expire } from "../checkpoints/fill.js";
import { MemoryHost } from "../coding-agents/memory-host.js";
import { callsOf, labelsOf, range } from "../engine/fixtures/probe.js";
import { eventsOf } from "../http/harness.js";
import { outputOf } from "../support/hosts.js";
import { until } from "../support/until.js";
import { said } from "../threads/support.js";
import { exporting, twoVersions } from "./two-versions.js";
import { ids } from "./workflows.js";

const model = await useEndpoint();
const mine = new MemoryHost();
const { app, client, temporal, versions, startOld, use } = twoVersions(exporting(ids), { adapters: { mine } });

const stepsOf = (list: { step: string }[] = []) => list.map(({ step }) => step);
const refusalOf = (id: string, options = {}) =>
  client.upgrade(id, options).then(
    () => expect.fail("it was upgraded"),
    (error) => error,
  );
const approve = (id: string, step: string, fields = {}) => client.approve(id, { step, approved: true, ...fields });
const reopened = (id: string) =>
  until(
    () => client.status(id),
    ({ metadata }) => metadata.parked && metadata.upgrades,
  );

test("fifty parked runs take a fix and a new step, and end with the right amount", { timeout: 300_000 }, async () => {
  await use(versions.old);
  const runs = range(50).map((n) => ({ id: `bill-${n}-${app.options.taskQueue}`, nested: n % 5 === 0 }));
  const gatesOf = (nested: boolean) => (nested ? [0, 1].map((n) => `lines/each[${n}]/line/review`) : ["review"]);
  const handles = await Promise.all(
    runs.map(({ id, nested }) =>
      temporal.workflow.start(nested ? "invoices" : "invoice", {
        taskQueue: app.options.taskQueue,
        workflowId: id,
        args: [1999, { tags: { kind: "bill" } }],
      }),
    ),
  );
  const results = handles.map((handle) => handle.result().catch((error) => error.cause.details[0]));
  await until(
    () => client.pending({ limit: 100, tags: { kind: "bill" } }),
    ({ gates }) => gates.length === 60,
  );
  await use(versions.fixed);

  const { code, stdout, stderr } = await app.perdure(
    "upgrade",
    "--tag",
    "kind=bill",
    "--version",
    versions.old.slice(0, 6),
    "--yes",
    "--json",
  );
  expect(stderr).toMatch(/^40 runs, \w+ → \w+ .*\n +kept +reserve, pack\n +would run +check\n +gates stay +review$/m);
  expect(stderr).toMatch(
    /^10 runs, .*\n +kept +reserve, lines\/each\[\]\/line\/pack ×2\n +would run +lines\/each\[\]\/line\/check ×2$/m,
  );
  expect([code, JSON.parse(stdout).map(({ outcome }: any) => outcome)]).toEqual([0, runs.map(() => "upgraded")]);

  const rejected = [runs[1], runs[5]];
  for (const run of rejected) await reopened(run.id);
  await Promise.all(
    runs.map(async (run) => {
      const paths = gatesOf(run.nested);
      if (rejected.includes(run)) await approve(run.id, paths[0], { approved: false });
      else for (const step of paths) await approve(run.id, step);
    }),
  );
  for (const [n, envelope] of (await Promise.all(results)).entries()) {
    const { id, nested } = runs[n];
    const items = nested ? ["0", "1"] : [""];
    const done = ["reserve", ...items.flatMap((item) => [`pack${item}`, `check${item}`])];
    const isRejected = rejected.includes(runs[n]);
    const after = isRejected
      ? ["undo-reserve", ...items.map((item) => `undo-pack${item}`)]
      : items.map(() => 'charge {"amount":19.99}');
    expect(labelsOf(id).sort()).toEqual([...done, ...after].sort());
    expect(envelope).toMatchObject({
      run_id: id,
      status: isRejected ? "failed" : "succeeded",
      provenance: { bundle_version: versions.fixed },
    });
    expect(envelope.metadata.upgrades).toEqual([{ from: versions.old, to: versions.fixed, at: expect.any(String) }]);
    if (isRejected) expect(labelsOf(id).at(-1)).toBe("undo-reserve");
  }
});

describe.concurrent("an upgrade", () => {
  test("keeps gates, decisions, sleeps, events and tags, and tells the hook of each gate once", async () => {
    const run = await startOld("waiting", null, { tags: { tenant: "acme" } });
    const board = "both/left/inner/board";
    const gates = [board, "both/right/race/poke/poke"];
    await run.gates(...gates);
    await approve(run.id, board, { who: "ann" });
    await client.resume(run.id, { event: "paid", payload: "early", id: "evt-1" });
    const before = await run.until(({ metadata }) => metadata.pending?.some(({ approved_by }) => approved_by?.length));

    const { plan } = await client.upgrade(run.id);
    expect(stepsOf(plan?.gates.stay).sort()).toEqual(gates);
    const after = await run.until(({ metadata }) => metadata.pending?.some(({ run_id }) => run_id !== run.id));
    const nap = ({ steps }: any) => steps.find(({ type }: any) => type === "sleep");
    expect(after.metadata.pending).toEqual(before.metadata.pending);
    expect(nap(after)).toEqual(nap(before));
    expect(after.metadata.tags).toEqual({ tenant: "acme", team: "🧾" });
    expect(after.timestamps.started_at).toBe(before.timestamps.started_at);
    expect(await client.resume(run.id, { event: "paid", id: "evt-1" })).toMatchObject({ outcome: "duplicate" });
    expect(await client.upgrade(run.id)).toMatchObject({ outcome: "current" });

    await approve(run.id, board, { who: "bo" });
    await client.resume(run.id, { event: "poke" });
    expect(outputOf(await run.result())).toEqual([["ann", "bo"], "early"]);
    expect(labelsOf(run.id)).toEqual(["check", "closing"]);
    const heard = labelsOf(`hook ${run.id}`).filter((label) => label.includes(board));
    expect(heard).toEqual([`opened ${board}`, `closed ${board} approved message-1`]);
  });

  test("is followed by the console's page of the run, through its children", async () => {
    const run = await startOld("invoices", 1999);
    const gates = [0, 1].map((n) => `lines/each[${n}]/line/review`);
    await run.gates(...gates);
    const handler = createHandler({ client, authenticate: () => ({ who: "ann", can: ["read"] }) });
    const events = eventsOf(await handler(new Request(`http://app.test/runs/${run.id}/live`)));
    let lines: string[] = [];
    async function rowsOnce(holds: (page: string, final: boolean) => boolean) {
      for (;;) {
        const { patch, final } = (await events.next()).value;
        lines = patch.flatMap((part: any) => (Array.isArray(part) ? lines.slice(...part) : part));
        const page = lines.join("\n");
        if (holds(page, final)) return Array.from(page.matchAll(/<b>(.*?)<\/b>/g), ([, name]) => name);
      }
    }
    const awaitsBoth = (page: string) => page.split("awaits approval").length === 3;
    const rows = (...item: string[]) => ["reserve", "lines", "each", "[0]/line", ...item, "[1]/line", ...item];
    expect(await rowsOnce(awaitsBoth)).toEqual(rows("pack", "review"));

    await client.upgrade(run.id);
    const isUpgraded = (page: string) => page.includes("<span>upgraded ") && page.split("<b>check</b>").length === 3;
    expect(await rowsOnce((page) => isUpgraded(page) && awaitsBoth(page))).toContain("review");
    for (const step of gates) await approve(run.id, step);
    expect((await rowsOnce((_, final) => final)).sort()).toEqual(rows("pack", "check", "review", "charge").sort());
  });

  test("is refused until each risk is accepted, and then undoes both charges under their own keys", async () => {
    const run = await startOld("risky");
    await run.gates("first");
    await approve(run.id, "first");
    await run.gates("board");
    await approve(run.id, "board", { who: "ann" });

    const dry = await app.perdure("upgrade", run.id, "--dry-run", "--accept", "first");
    expect(dry.code).toBe(1);
    expect(dry.stdout).toMatch(
      /runs again +charge: its input differs: amount: 1999 → 19.99\n +first: its input differs/,
    );
    expect(dry.stdout).toMatch(/lacking +hold\n +gates change +board: it asks something else/);
    expect(dry.stdout).toContain("add: --accept charge --accept hold --accept board");
    expect(await refusalOf(run.id, { accept: ["charge", "first"] })).toMatchObject({
      code: "upgrade_refused",
      message: expect.stringContaining("drop the compensation of 'hold'"),
      data: { reason: "needs_accept", steps: ["hold", "board"] },
    });
    expect((await run.status()).provenance.bundle_version).toBe(versions.old);

    await client.upgrade(run.id, { accept: ["charge", "hold", "first", "board"] });
    await run.gates("first", "board");
    await approve(run.id, "first");
    const { metadata } = await run.until(
      ({ metadata }) => metadata.pending?.[0]?.prompt === "Pay 19.99?" && metadata.pending_count === 1,
    );
    expect(metadata.pending).toMatchObject([{ step: "board", approved_by: [] }]);
    await approve(run.id, "board", { who: "ann", approved: false });
    await run.result();
    const amounts = ["charge 1999", "hold", "charge 19.99", "refund 19.99", "refund 1999"];
    expect(labelsOf(run.id).map((label) => label.replace(/{"amount":(.*)}/, "$1"))).toEqual(amounts);
    expect(new Set(callsOf(run.id).map(({ key }) => key)).size).toBe(5);
  });

  test("asks the new question at a gate, since the old time, and closes a gate that has gone", async () => {
    const [asked, shortened] = await Promise.all([startOld("asked"), startOld("shortened")]);
    const [{ metadata }] = await Promise.all([asked.gates("review"), shortened.gates("needless")]);
    await client.upgrade(asked.id);
    await asked.until(({ metadata }) => metadata.pending?.[0]?.prompt === "Pay 19.99?");
    expect((await asked.status()).metadata.pending).toMatchObject([{ since: metadata.pending?.[0].since }]);
    expect(stepsOf((await client.upgrade(shortened.id)).plan?.gates.go)).toEqual(["needless"]);
    await shortened.gates("paid");
    await until(() => labelsOf(`hook ${shortened.id}`).includes("closed needless cancelled message-1"));
  });

  test("undoes the steps that the new code never comes back to, if a new step before them fails", async () => {
    const run = await startOld("guarded");
    await run.gates("inner/review");
    await client.upgrade(run.id);
    const { status, metadata } = await run.result();
    expect([status, metadata.compensation?.undone]).toEqual(["failed", ["inner/second", "first"]]);
    expect(labelsOf(run.id)).toEqual(["first", "second", "check", "undo-second", "undo-first"]);
  });

  test("is refused if the new code throws in items that wait, though the map would tolerate that", async () => {
    const run = await startOld("broken-item");
    await run.gates("each[0]/item/review", "each[1]/item/review");
    expect((await refusalOf(run.id)).message).toContain("fail at 'each[]/item/sum'");
  });

  test("runs each finally once, if the run is cancelled before it has caught up", async () => {
    const run = await startOld("closing");
    await run.gates("open/review");
    await client.upgrade(run.id);
    await run.gates("done/stall", "open/review");
    await run.cancel();
    await run.result();
    expect(labelsOf(run.id)).toEqual([
      "work",
      "close done succeeded undefined",
      "lock",
      "undo-lock",
      "close open cancelled lock",
    ]);
  });

  test("plans a loop that only computes to its end, and an endless one no further than the run has come", async () => {
    const run = await startOld("counted");
    await run.gates("ever[0]/tick");
    const { plan } = await client.upgrade(run.id, { dryRun: true });
    expect(plan).toMatchObject({ kept: [{ step: "charge" }], again: [], added: [], risks: [] });
  });

  test("leaves a tolerated item failed, and undoes an item's earlier steps once, when that item fails", async () => {
    const run = await startOld("gathered");
    await run.gates("each[1]/item/review", "each[2]/item/review");
    await client.upgrade(run.id);
    await until(() => labelsOf(run.id).includes("undo-take1"));
    await run.until(({ metadata }) => String(stepsOf(metadata.pending)) === "each[2]/item/review");
    await approve(run.id, "each[2]/item/review");
    await run.result();
    expect(labelsOf(run.id).sort()).toEqual([
      "after",
      "check1",
      "check2",
      "take0",
      "take1",
      "take2",
      "undo-take1",
      "undo-take2",
    ]);
  });

  test("sees a finished call in a step that has been renamed or moved, and lists a catch that is passed by", async () => {
    const run = await startOld("moved");
    await run.gates("review");
    const { plan, unaccepted } = await client.upgrade(run.id, { dryRun: true });
    expect([unaccepted, plan?.risks.map(({ why }) => why), stepsOf(plan?.lacking)]).toEqual([
      ["pay", "bill/refund"],
      ["it has run as 'charge'", "it has run as 'refund'"],
      ["card/transfer", "charge", "refund"],
    ]);
  });

  test("is refused if the new code would time out at once, or throw in a race", async () => {
    const refusals = ["overdue", "overdue-inside", "broken-race"].map(async (id) => {
      const run = await startOld(id);
      await run.until(({ metadata }) => metadata.pending?.length);
      return (await refusalOf(run.id)).data;
    });
    expect(await Promise.all(refusals)).toEqual(
      ["timeout", "timeout", "step_failed"].map((code) => ({ reason: "new_code_fails", code })),
    );
  });

  test("plans no further than a gate in a catch, in an onReject or in a graph, though a failure follows", async () => {
    const gates = { alerting: "pay/seen", appealed: "review/seen", tasks: "plan/seen" };
    const checks = Object.entries(gates).map(async ([id, step]) => {
      const run = await startOld(id);
      if (id === "appealed") await approve(run.id, "review", { approved: false });
      await run.gates(step);
      const { plan } = await client.upgrade(run.id, { dryRun: true });
      expect(plan).toMatchObject({ added: [], risks: [], gates: { stay: [{ step }] } });
    });
    await Promise.all(checks);
  });

  test("counts a step that reads a new one as at risk, and keeps it if its input turns out the same", async () => {
    const run = await startOld("dependent");
    await run.gates("review");
    const { plan, unaccepted } = await client.upgrade(run.id, { dryRun: true });
    expect([plan?.again, unaccepted]).toEqual([
      [{ step: "charge", count: 1, why: expect.stringContaining("depends") }],
      ["charge"],
    ]);
    expect(labelsOf(run.id)).toHaveLength(1);
    await client.upgrade(run.id, { accept: ["charge"] });
    await approve(run.id, "review");
    await run.result();
    expect(labelsOf(run.id)).toEqual(['charge {"amount":19.99}', "rate"]);
  });

  const working = async () => {
    const run = await startOld("working");
    const [call] = await until(
      () => callsOf(run.id),
      (calls) => calls.length > 0,
    );
    const held = () => until(async () => (await run.handle.query<any>("perdure.standing")).held);
    return { run, call, held };
  };

  test("waits for a call, loses no answer meanwhile, and refuses if the call outlasts the wait", async () => {
    const { run, call, held } = await working();
    expect(await refusalOf(run.id, { waitMs: 300 })).toMatchObject({
      message: expect.stringContaining("the call at 'slow' has not ended"),
      data: { reason: "busy" },
    });
    const upgrading = Promise.all([client.upgrade(run.id), client.upgrade(run.id)]);
    await held();
    expect((await run.status()).status_detail).not.toBe("paused");
    await approve(run.id, "review");
    call.release();
    expect((await upgrading).map(({ outcome }) => outcome).sort()).toEqual(["current", "upgraded"]);
    await client.resume(run.id, { event: "go" });
    expect([outputOf(await run.result()), labelsOf(run.id)]).toEqual([true, ["slow"]]);
  });

  test("loses to a cancellation", async () => {
    const { run, held } = await working();
    const refusal = refusalOf(run.id);
    await held();
    await run.cancel();
    expect((await refusal).data.reason).toMatch(/cancelled|closed/);
    expect(await run.result()).toMatchObject({ status: "cancelled" });
  });

  test("lets a run go on by itself once its client has died", async () => {
    const run = await startOld("asked");
    await run.gates("review");
    await run.handle.executeUpdate("perdure.upgrade", { args: [{ type: "hold", token: "dead" }] });
    expect(await approve(run.id, "review")).toEqual({ outcome: "held" });
    expect(await run.result()).toMatchObject({ status: "succeeded", provenance: { bundle_version: versions.old } });
  });

  test("keeps a place under concurrency, a place in its queue, and a pause", async () => {
    const key = randomUUID();
    const first = await startOld("queued", key);
    await first.gates("review");
    const [second, third] = [await startOld("queued", key), await startOld("queued", key)];
    for (const run of [second, third]) await run.until(({ logs }) => logs.length > 0);
    await client.pause(first.id);
    for (const { id } of [second, first]) await client.upgrade(id);

    expect(await approve(first.id, "review")).toMatchObject({ outcome: expect.stringMatching(/taken|held/) });
    await first.until(({ status_detail, metadata }) => status_detail === "paused" && metadata.pending_count === 0);
    expect((await second.status()).status).toBe("queued");
    await client.unpause(first.id);
    await second.gates("review");
    expect((await third.status()).status).toBe("queued");
    for (const { id } of [second, third]) await approve(id, "review");
    expect(await Promise.all([first, second, third].map(async (run) => outputOf(await run.result())))).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("keeps a call's place in the queue of its tool", async () => {
    const key = randomUUID();
    const runs = [];
    for (const hold of [true, false, false]) {
      const run = await startOld("limited", { key, hold });
      const child = temporal.workflow.getHandle(`${run.id}/inner`);
      const isQueued = async () => {
        const standing = await child.query<any>("perdure.standing").catch(() => undefined);
        return standing?.claims.length > 0 && standing.busy === undefined;
      };
      await until(hold ? () => callsOf(key).length > 0 : isQueued);
      runs.push(run);
    }
    await client.upgrade(runs[1].id);
    await runs[1].until(({ metadata, steps }) => metadata.upgrades && steps.length > 0);
    callsOf(key)[0].release();
    await Promise.all(runs.map((run) => run.result()));
    expect(labelsOf(key)).toEqual(runs.map(({ id }) => id));
  });

  test("asks before it repeats a call that no plan has cleared", async () => {
    const run = await startOld("risky");
    await run.gates("first");
    const context = openContext({ ...app.options.connection, home: app.options.home });
    const described = await run.handle.describe();
    const hold = new Hold(context, described);
    await hold.take();
    const planned = await planUpgrade(context, described, await until(() => standingsOf(context, described), isStill));
    await hold.commit(await planned.toCommit([]));
    await context.close();
    await run.until(({ metadata }) => metadata.pending?.some(({ reason }) => reason === "would_repeat"));
    await approve(run.id, "charge", { approved: false });
    expect((await run.result()).error.code).toBe("would_repeat");
    expect(labelsOf(run.id)).toEqual(['charge {"amount":1999}', "hold", 'refund {"amount":1999}']);
  });

  test("asks before it repeats a call that has been moved beyond the open gate", async () => {
    const run = await startOld("postponed");
    await run.gates("review");
    await client.upgrade(run.id);
    await approve(run.id, "review");
    const { metadata } = await run.gates("pay");
    expect(metadata.pending).toMatchObject([
      { reason: "would_repeat", prompt: expect.stringContaining("as 'charge'") },
    ]);
    expect(labelsOf(run.id)).toEqual(["charge 1"]);
  });

  test("takes a long run on from its checkpoint, though the history before has expired, and through the next", async () => {
    const run = await startOld("rows");
    const send = async (payload: string, next: string) => {
      await client.resume(run.id, { event: "row", payload });
      await run.gates(next);
    };
    await send("a", "rows[1]/row");
    await expire(temporal, run.id, await continued(temporal, run.id));
    await send("b", "rows[2]/row");
    expect(stepsOf((await client.upgrade(run.id)).plan?.kept)).toEqual(["rows[]/row", "rows[]/save"]);
    await send("🌍", "rows[3]/row");
    await continued(temporal, run.id);
    await send("end", "review");
    await approve(run.id, "review", { approved: false });
    const { steps } = await run.result();
    expect(steps.find(({ id }) => id === "rows[3]/all")?.output).toEqual(["a", "b!", "🌍!", "end!"]);
    expect(labelsOf(run.id)).toEqual(["open", "save a", "save b", "save 🌍", "save end", "undo-open"]);
  });

  test("starts from the top if the checkpoint's step has gone, and is refused if that history has expired", async () => {
    const [whole, cut] = await Promise.all([startOld("renamed"), startOld("renamed")]);
    const [, full] = await Promise.all(
      [whole, cut].map((run) => run.gates("stage/begin").then(() => continued(temporal, run.id))),
    );
    await expire(temporal, cut.id, full);
    expect(await refusalOf(cut.id)).toMatchObject({ code: "history_expired" });
    await client.upgrade(whole.id);
    await whole.gates("stage/go");
    expect(labelsOf(whole.id)).toEqual(["first", "check"]);
    await client.resume(cut.id, { event: "begin" });
    expect((await cut.result()).status).toBe("succeeded");
  });

  test("is refused, with the reason, and one refusal stops no other", async () => {
    const tags = { batch: randomUUID() };
    const runs = await Promise.all(
      ["strict", "broken", "retired", "guarded"].map((id) => startOld(id, "text", { tags })),
    );
    await Promise.all(runs.map((run) => run.until(({ metadata }) => metadata.parked)));
    await until(
      () => client.list({ tags }),
      (list) => list.runs.length === 4,
    );
    expect(await refusalOf(`${runs[3].id}/inner`)).toMatchObject({
      code: "input_invalid",
      message: expect.stringContaining("a part of the run"),
    });
    const filter = ["upgrade", "--tag", `batch=${tags.batch}`];
    expect(await app.perdure(...filter)).toMatchObject({ code: 2, stderr: expect.stringContaining("Add --yes") });

    const { code, stdout } = await app.perdure(...filter, "--yes", "--json");
    const rows = runs.map(({ id }) => JSON.parse(stdout).find(({ run_id }: any) => run_id === id));
    expect([code, ...rows.map(({ error, outcome }) => error?.message ?? outcome)]).toEqual([
      1,
      expect.stringMatching(/would fail it\. input_invalid.*expected number/s),
      expect.stringMatching(/would fail it\. step 'sum'/),
      expect.stringMatching(/no workflow has the id "retired"/),
      "upgraded",
    ]);
    for (const run of runs.slice(0, 3)) {
      await approve(run.id, "review");
      expect((await run.result()).status).toBe("succeeded");
    }
    expect(await refusalOf(runs[0].id)).toMatchObject({ data: { reason: "closed" } });
  });

  test("has a twin in the plan of a retry, which starts nothing", async () => {
    const run = await startOld("failing", 1999);
    await run.result();
    const { stdout } = await app.perdure("retry", run.id, "--dry-run");
    expect(stdout.split("\n").map((line) => line.replace(/ +/g, " ").trim())).toEqual([
      `A retry of ${run.id}`,
      "kept fetch",
      "runs again charge: its input differs: amount: 1999 → 19.99",
      "would run check, ship",
      "lacking old",
      "risks charge: would repeat a step that mutates",
      "",
    ]);
    expect(stepsOf((await client.planRetry(run.id, { input: 199_900 })).kept)).toEqual(["fetch", "charge"]);
    expect(await client.status(`${run.id}-retry`).catch(({ code }) => code)).toBe("unknown_run");
  });
});

test("a second upgrade forgets the gate and the finally that the first has carried, once those have ended", async () => {
  await use(versions.fixed);
  const run = await startOld("twice");
  const [first] = (await run.gates("inner/review")).metadata.pending ?? [];
  await client.upgrade(run.id);
  await reopened(run.id);
  await approve(run.id, "inner/review");
  await run.gates("last");
  const { plan } = await use(versions.old)
    .then(() => client.upgrade(run.id, { accept: ["inner/review"] }))
    .finally(() => use(versions.fixed));
  const { metadata } = await run.until(({ metadata }) => metadata.pending?.length === 2);
  const again = metadata.pending?.find(({ step }) => step === first.step) as typeof first;
  expect([stepsOf(plan?.again), again.since > first.since]).toEqual([["inner/review"], true]);
  await run.cancel();
  const { child_run_refs: children } = await run.result();
  expect([labelsOf(run.id), children.filter(({ id }) => id === `${run.id}/inner`).length]).toEqual([
    ["close", "undo-close"],
    1,
  ]);
});

describe("an agent's open turn", () => {
  const calling = (name: string) => ({
    toolCalls: [{ name, input: { input: 7 } }],
    usage: { input: 1000, output: 100 },
  });
  const script = ({ messages }: any) =>
    [calling("charge"), calling("close")][messages.filter(({ role }: any) => role === "assistant").length] ?? "Done.";

  test("goes on from where it was, with its thread and its spend, and nothing is asked twice", async () => {
    model.play(script);
    const thread = randomUUID();
    const run = await startOld("chat", thread, { maxTotalCostUsd: 5 });
    const { metadata } = await run.until(({ metadata }) => metadata.parked);
    const [gate] = stepsOf(metadata.pending);
    const { plan } = await client.upgrade(run.id);
    expect(plan).toMatchObject({ kept: [{ step: "desk/reply" }], gates: { stay: [{ step: gate }] }, risks: [] });
    expect((await reopened(run.id)).metadata.cost_usd).toBe(metadata.cost_usd);

    await approve(run.id, gate);
    const ended = await run.result();
    expect([outputOf(ended), labelsOf(run.id), model.requests.length]).toEqual([
      ["Done.", true],
      ["charge 7", "close 7"],
      3,
    ]);
    expect(ended.metadata.cost_usd).toBeCloseTo(
      model.bill({ input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 }),
      9,
    );
    expect(said(await client.threads.get(thread)).map((line: string) => line.split(":")[0])).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "tool",
      "assistant",
    ]);
    expect((await client.transcript(run.id, "desk/reply")).messages).toHaveLength(6);
  });

  test("counts what it had spent before in its step's cost, as does a graph", async () => {
    model.play(script);
    const run = await startOld("priced");
    const [gate] = stepsOf((await run.until(({ metadata }) => metadata.parked)).metadata.pending);
    await client.upgrade(run.id);
    await approve(run.id, gate);
    const ended = await run.result();
    const { cost_usd, tasks } = outputOf(ended);
    expect([cost_usd, tasks.desk.output.cost_usd]).toEqual([ended.metadata.cost_usd, ended.metadata.cost_usd]);
  });

  test("keeps the records of its calls, if it had ended", async () => {
    model.play(script);
    const run = await startOld("answered");
    await approve(run.id, stepsOf((await run.until(({ metadata }) => metadata.parked)).metadata.pending)[0]);
    const before = await run.gates("review");
    await client.upgrade(run.id);
    const after = await reopened(run.id);
    expect(after.steps.map(({ id }) => id)).toEqual(before.steps.map(({ id }) => id));
  });

  test("keeps the one approval at the cap, whichever call meets that first", async () => {
    model.play(() => "Done.");
    const run = await startOld("capped", null, { maxTotalCostUsd: 0.000_001, onCap: { ask: [] } });
    const [asked, stall] = ["both/left/reply", "both/left/stall"];
    await run.gates(asked, "both/right/stall");
    await client.upgrade(run.id);
    await approve(run.id, asked, { value: 5 });
    await run.until(({ steps }) => steps.some(({ id, status }) => id === "both/right/other" && status === "succeeded"));
    await approve(run.id, stall);
    expect((await run.result()).status).toBe("succeeded");
  });

  test("begins anew only if that is accepted, and does not repeat a call that the model asks for again", async () => {
    model.play(script);
    const run = await startOld("reworded", "Close it");
    const [gate] = stepsOf((await run.until(({ metadata }) => metadata.parked)).metadata.pending);
    expect((await refusalOf(run.id)).message).toContain("restart the turn of 'reply'");
    await client.upgrade(run.id, { accept: ["reply"] });
    await approve(run.id, gate);
    await run.result();
    expect([labelsOf(run.id), model.requests.at(-1)?.messages[0].text]).toEqual([
      ["charge 7", "close 7"],
      "Close it, please",
    ]);
  });

  test("refuses the upgrade if it is a coding agent's", async () => {
    let finish: ((reply: string) => void) | undefined;
    mine.reset({ reply: () => new Promise((resolve) => (finish = resolve)) });
    const run = await startOld("coding");
    await until(() => finish !== undefined);
    expect(await refusalOf(run.id)).toMatchObject({ data: { reason: "coding_agent" } });
    finish?.("Edited.");
    expect(outputOf(await run.result()).text).toBe("Edited.");
  });
});
