import type { Envelope } from "perdure";
import { createClient } from "perdure/client";
import { afterAll, describe, expect, test } from "vitest";
import { continued } from "../checkpoints/fill.js";
import { callsOf } from "../engine/fixtures/probe.js";
import { describeHosts, inProcessHost, outputOf, type TestRun, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import * as flows from "./fixtures/quorum.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/quorum.ts`);

const yes = (who: string, fields: object = {}) => ({ approved: true, who, ...fields });
const logged = (text: string) => (envelope: Envelope) => envelope.logs.some(({ message }) => message.includes(text));
const approvedBy = async (run: TestRun, ...names: string[]) =>
  (await run.until(({ metadata }) => metadata.pending?.[0]?.approved_by?.join() === names.join())).metadata
    .pending?.[0];

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("a quorum needs different people, however they spell their names", async () => {
    const run = await host.start(flows.anyTwo);
    expect(await approvedBy(run)).toMatchObject({ quorum: 2, approved_by: [] });
    await run.approve({ approved: true });
    await run.approve(yes("Zoë", { note: "fine" }));
    await run.approve(yes(" ZOE\u0308 "));
    const { logs } = await run.until(logged("has approved already, and counts once. The gate needs 1 more"));
    expect(logs[0]?.message).toContain('the decision has no "who"');
    await approvedBy(run, "Zoë");
    await run.approve(yes("bo", { role: "legal" }));
    expect(outputOf(await run.result())).toEqual({
      ...yes("bo", { role: "legal" }),
      decisions: [yes("Zoë", { note: "fine" }), yes("bo", { role: "legal" })],
    });
  });

  test("one rejection rejects, even by someone who had approved", async () => {
    const run = await host.start(flows.anyTwo);
    await approvedBy(run);
    const no = { approved: false, who: "ann", note: "on second thoughts" };
    await run.approve(yes("ann"));
    await run.approve(no);
    expect(outputOf(await run.result())).toEqual({ ...no, decisions: [no] });
  });

  test("decisions that were held before the gate opened are counted in order", async () => {
    const run = await host.start(flows.late);
    for (const who of ["ann", "Ann", "bo", "cy"]) await run.approve(yes(who, { step: "gate" }));
    (await until(() => callsOf(run.id)[0])).release();
    const envelope = await run.result();
    expect(outputOf(envelope).decisions).toEqual([yes("ann"), yes("bo")]);
    expect(envelope).toSatisfy(logged("refused a decision: the gate has closed"));
  });

  test.for([
    ["small", ""],
    ["stored", "x".repeat(40_000)],
  ])("an edit of a %s value starts the count again, and the same value does not", async ([, text]) => {
    const run = await host.start(flows.threeEdited, { amount: 10, text });
    await approvedBy(run);
    await run.approve(yes("ann"));
    await run.approve(yes("bo", { value: { text, amount: 10 } }));
    await run.approve(yes("cy", { value: { amount: "many" } }));
    await run.until(logged("refused a decision"));
    await approvedBy(run, "ann", "bo");
    await run.approve(yes("bo", { value: { text, amount: "8" } }));
    const gate = await approvedBy(run, "bo");
    if (text === "") expect(gate?.value).toEqual({ text, amount: "8" });
    await run.approve(yes("ann", { value: { amount: "8", text } }));
    await run.approve(yes("cy"));
    expect(outputOf(await run.result())).toMatchObject({
      value: { amount: 8, text },
      decisions: [yes("bo"), yes("ann"), yes("cy")],
    });
  });

  test("the root shows who has approved at a gate that a child holds", async () => {
    const run = await host.start(flows.inChild);
    await run.gates("child/gate");
    await run.approve(yes("cy"));
    expect((await approvedBy(run, "cy"))?.run_id).not.toBe(run.id);
    await run.approve(yes("ann"));
    expect(outputOf(await run.result()).decisions).toEqual([yes("cy"), yes("ann")]);
  });

  test("anyone in a role but the requester may decide, by a selected deadline", async () => {
    const run = await host.start(flows.selected, { approvers: ["finance"], exclude: ["Ann"], timeoutMs: 7_200_000 });
    const gate = await approvedBy(run);
    expect(gate).toMatchObject({ approvers: ["finance"], exclude: ["Ann"] });
    expect(Date.parse(gate!.deadline!) - Date.parse(gate!.since)).toBe(7_200_000);
    await run.approve(yes("dee"));
    for (const who of ["ａｎｎ\u200b", "bo", "cy"]) await run.approve(yes(who, { role: "finance" }));
    const envelope = await run.result();
    expect(outputOf(envelope).decisions.map(({ who }: any) => who)).toEqual(["bo", "cy"]);
    expect(envelope).toSatisfy(logged("is excluded from deciding"));
    expect(envelope).toSatisfy(logged('"dee" is not an approver'));
  });

  test("with `exclude` alone, one decision does, if it says whose it is", async () => {
    const run = await host.start(flows.notRequester, "ann");
    await run.gates("gate");
    for (const decision of [{ approved: true }, yes(" "), yes("ANN"), yes("bo")]) await run.approve(decision);
    expect(outputOf(await run.result())).toEqual(yes("bo"));
  });

  test.for([
    [{ approvers: [] }, 'step_failed — "approvers" must give at least one name or role, but gave none'],
    [{}, 'step_failed — "approvers" must give an array of names, but gave undefined'],
    [{ approvers: ["finance"], exclude: [null] }, '"exclude[0]" must be a string that is not empty, but is null'],
    [{ approvers: ["finance"], timeoutMs: "soon" }, '"timeoutMs" must give a number of milliseconds'],
    [{ approvers: ["ann", "bo"], exclude: ["BO"] }, 'invalid_workflow — "quorum" is 2, but only 1 may approve: ann.'],
  ] as const)("the selectors' results %j fail the step", async ([input, message]) => {
    expect((await host.run(flows.selected, input)).error.message).toContain(message);
  });

  test("a suspend's timeout, and the terms of a tool step's gate, may be selectors", async () => {
    expect((await host.run(flows.selectedWait, 20)).error.message).toContain("no event came within 20 ms");
    const run = await host.start(flows.selectedCall, { approvers: ["ann"], ms: 60_000 });
    const [gate] = (await run.gates("call")).metadata.pending!;
    expect([gate!.approvers, Date.parse(gate!.deadline!) - Date.parse(gate!.since)]).toEqual([["ann"], 60_000]);
    await run.approve(yes("ann"));
    expect(outputOf(await run.result())).toBe("call");
  });
});

describe("through the client", { tags: ["temporal"], concurrent: true }, () => {
  const { address, taskQueue, home } = temporal;
  const client = createClient({ address, taskQueue, home });
  afterAll(() => client.close());

  test("receipts, the inbox and the Web UI say how far a child's gate has come", async () => {
    const run = await temporal.start(flows.inChild);
    await run.gates("child/gate");
    const step = "child/gate";
    expect(await client.approve(run.id, yes("bo"))).toEqual({ outcome: "taken", step, needed: 1, approved_by: ["bo"] });
    expect(await client.approve(run.id, yes("bo"))).toMatchObject({ outcome: "duplicate" });

    const inbox = async (approver: string) =>
      (await client.pending({ approver, workflow: "in-child" })).gates.filter((gate) => gate.run.id === run.id);
    expect(
      await until(
        () => inbox("ann"),
        (gates) => gates.length > 0,
      ),
    ).toMatchObject([{ approved_by: ["bo"] }]);
    expect(await inbox("bo")).toEqual([]);
    const { currentDetails } = await run.handle.query<any>("__temporal_workflow_metadata");
    expect(currentDetails).toContain("awaits approval (1 of 2: bo)");
    expect(currentDetails).toContain('"who":"ann"');
    expect(await client.approve(run.id, yes("ann"))).toEqual({ outcome: "taken", step });
  });

  test("approvals and an edit outlast a checkpoint", async () => {
    const run = await temporal.start(flows.edited, { amount: 10 });
    await approvedBy(run);
    await client.approve(run.id, yes("ann"));
    expect(await client.approve(run.id, yes("bo", { value: { amount: "8" } }))).toMatchObject({ restarted: true });
    await continued(temporal.client, run.id);
    expect(await approvedBy(run, "bo")).toMatchObject({ value: { amount: "8" } });
    expect(await client.approve(run.id, yes("BO", { value: { amount: "8" } }))).toMatchObject({ outcome: "duplicate" });
    await client.approve(run.id, yes("ann"));
    expect(outputOf(await run.result())).toMatchObject({ value: { amount: 8 }, decisions: [yes("bo"), yes("ann")] });
  });

  test("a retry reuses the approval, with its decisions", async () => {
    const run = await temporal.start(flows.failsAfter);
    await approvedBy(run);
    for (const who of ["ann", "bo"]) await run.approve(yes(who));
    await run.result();
    const { runId } = await client.retry(run.id);
    const { steps } = await until(
      () => client.status(runId),
      ({ status }) => status === "failed",
    );
    expect(steps[0]).toMatchObject({ reused: true, output: { decisions: [yes("ann"), yes("bo")] } });
  });
});
