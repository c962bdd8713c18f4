import type { Envelope } from "perdure";
import { describe, expect, test } from "vitest";
import { describeHosts, inProcessHost, outputOf, statusesOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import * as flows from "./fixtures/gates.js";
import { callsOf, labelsOf } from "./fixtures/probe.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/gates.ts`);
const logged = (text: string) => (envelope: Envelope) => envelope.logs.some(({ message }) => message.includes(text));

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("an approval parks the run until it is decided", async () => {
    const run = await host.start(flows.guarded);
    expect(await run.gates("gate")).toMatchObject({
      status: "approval_required",
      metadata: {
        parked: true,
        pending_count: 1,
        pending: [{ step: "gate", kind: "approval", run_id: run.id, prompt: "Go on?", since: expect.any(String) }],
      },
    });
    expect(labelsOf(run.id)).toEqual([]);
    await run.approve({ approved: true, who: "legal", note: "fine" });
    const envelope = await run.result();
    expect(envelope.steps[0]?.output).toEqual({ approved: true, who: "legal", note: "fine" });
    expect(envelope).toMatchObject({ status: "succeeded", metadata: { pending: [] } });
  });

  test("of three items that wait, only the one that is approved goes on", async () => {
    const run = await host.start(flows.perItem);
    await run.gates("each[0]/g/gate", "each[1]/g/gate", "each[2]/g/gate");
    await run.approve({ approved: true });
    await run.until(logged('3 approvals are open, so give a "step"'));
    await run.approve({ approved: true, step: "each[1]/g/gate" });
    await run.gates("each[0]/g/gate", "each[2]/g/gate");
    await run.until(({ steps }) => steps[0]?.counts?.succeeded === 1);
    expect(labelsOf(run.id)).toEqual(["guarded1"]);
    await run.approve({ approved: false, step: "each[2]/g/gate", who: "ops" });
    expect((await run.result()).error.message).toBe("step 'each[2]/g/gate': approval_rejected — rejected by ops");
    expect(labelsOf(run.id)).toEqual(["guarded1"]);
  });

  test("a parallel step waits for its other suspended branch", async () => {
    const run = await host.start(flows.twoWaits);
    await run.resume({ event: "paid", payload: 1 });
    await run.gates("both/right/wait");
    expect(await run.until(({ metadata }) => metadata.parked)).toMatchObject({
      status: "running",
      status_detail: "suspended",
    });
    await run.resume({ event: "shipped", payload: 2 });
    expect(outputOf(await run.result())).toEqual({ left: 1, right: 2 });
  });

  test("each iteration waits for a decision of its own", async () => {
    const run = await host.start(flows.repeated);
    await run.gates("round[0]/gate");
    await run.approve({ approved: true });
    await run.gates("round[1]/gate");
    await run.approve({ approved: true, step: "round[0]/gate" });
    expect((await run.until(logged("the gate has closed"))).status).toBe("approval_required");
    expect(labelsOf(run.id)).toEqual(["guarded"]);
    await run.approve({ approved: true });
    expect((await run.result()).status).toBe("succeeded");
  });

  test("the root lists and routes a gate in a subworkflow in a map", async () => {
    const run = await host.start(flows.deep);
    const { metadata } = await run.gates("each[0]/ship/gate", "each[1]/ship/gate");
    expect(metadata.pending?.map(({ run_id }) => run_id).sort()).toEqual([
      `${run.id}/each[0]/ship`,
      `${run.id}/each[1]/ship`,
    ]);
    await run.until(({ metadata }) => metadata.parked);
    for (const index of [1, 0]) await run.approve({ approved: true, step: `each[${index}]/ship/gate` });
    expect(outputOf(await run.result())).toEqual(["guarded", "guarded"]);
  });

  test("of several decisions for one gate the first wins, and the guarded step runs once", async () => {
    const run = await host.start(flows.deep);
    await run.gates("each[0]/ship/gate", "each[1]/ship/gate");
    for (const approved of [true, true, false]) await run.approve({ approved, step: "each[0]/ship/gate" });
    await run.until(({ logs }) => logs.length === 2);
    await run.approve({ approved: true });
    expect((await run.result()).status).toBe("succeeded");
    expect(labelsOf(run.id)).toEqual(["guarded", "guarded"]);
  });

  test("answers that come early are kept in order and used once, but a decision must name its gate", async () => {
    const run = await host.start(flows.late);
    await until(() => callsOf(run.id).length);
    await run.approve({ approved: true, who: "nobody" });
    await run.approve({ approved: true, who: "early", step: "gate" });
    for (const [id, payload] of [
      ["a", 1],
      ["a", 9],
      ["b", 2],
      ["c", 3],
    ])
      await run.resume({ event: "paid", id, payload });
    callsOf(run.id)[0]?.release();
    const envelope = await run.result();
    expect(outputOf(envelope)).toEqual(["early", 1, 2]);
    expect(envelope.logs.map(({ message }) => message)).toEqual([
      expect.stringContaining("no approval is open"),
      expect.stringContaining('the id "a" has already been received'),
      expect.stringContaining("the run ended before any gate asked for it"),
    ]);
  });

  test("a malformed signal is logged, and neither approves nor fails the run", async () => {
    const run = await host.start(flows.guarded);
    await run.gates("gate");
    const decisions = [
      { approved: "false" },
      undefined,
      "yes",
      null,
      [true],
      {},
      { approved: true, stpe: "other" },
      { approved: true, who: 7 },
    ];
    for (const decision of decisions) await run.approve(decision);
    for (const event of ["paid", { event: 1 }, { event: "paid", step: "gate" }]) await run.resume(event);
    const envelope = await run.until(({ logs }) => logs.length === 11);
    expect(envelope.status).toBe("approval_required");
    expect(envelope.logs[0]?.message).toContain('"approved" must be a boolean, but is the string "false"');
    await run.approve({ approved: true, who: null });
    expect((await run.result()).status).toBe("succeeded");
  });

  test("a gate with only onReject still guards what follows it", async () => {
    const run = await host.start(flows.onlyOnReject);
    await run.approve({ approved: false, who: "legal", step: "gate" });
    expect(await run.result()).toMatchObject({ status: "failed", status_detail: "approval_rejected" });
    expect(labelsOf(run.id)).toEqual(["notify legal"]);
  });

  test("a gate with onApprove lets a rejected run go on without those steps", async () => {
    const run = await host.start(flows.withOnApprove);
    await run.approve({ approved: false, step: "gate" });
    expect(statusesOf(await run.result())).toEqual({
      gate: "succeeded",
      "gate/guarded": "skipped",
      after: "succeeded",
    });
  });

  test("a timeout is a rejection", async () => {
    expect(outputOf(await host.run(flows.lenient))).toMatchObject({ approved: false, who: "timeout" });
  });

  test("only a listed approver's decision counts", async () => {
    const run = await host.start(flows.restricted);
    expect((await run.gates("s/gate")).metadata.pending?.[0]).toMatchObject({
      approvers: ["legal", "cfo"],
      artifacts: ["draft.md"],
    });
    await run.approve({ approved: true });
    await run.approve({ approved: false, who: "intern" });
    await run.until(logged('"intern" is not an approver. Approvers: legal, cfo'));
    await run.approve({ approved: true, who: "cfo" });
    expect(outputOf(await run.result())).toEqual({ approved: true, who: "cfo" });
  });

  test("an approver may edit the value, within its schema", async () => {
    const [edited, untouched] = await Promise.all([host.start(flows.editable), host.start(flows.editable)]);
    expect((await edited.gates("s/gate")).metadata.pending?.[0]?.value).toEqual({ amount: 5 });
    await edited.approve({ approved: true, value: { amount: 99 } });
    expect((await edited.until(logged("value.amount: "))).status).toBe("approval_required");
    await edited.approve({ approved: true, value: { amount: 7 } });
    await untouched.approve({ approved: true, step: "s/gate" });
    expect(outputOf(await edited.result()).value).toEqual({ amount: 7 });
    expect(outputOf(await untouched.result()).value).toEqual({ amount: 5 });
  });

  test("a tool's gate shows its input, which a decision may replace or reject", async () => {
    const [edited, rejected] = await Promise.all([host.start(flows.gatedTool), host.start(flows.gatedTool)]);
    expect((await edited.gates("send")).metadata.pending?.[0]?.value).toEqual({ label: "send", value: "draft" });
    await edited.approve({ approved: true, value: { value: "no label" } });
    await edited.approve({ approved: true, value: { label: "send", value: "final" } });
    await rejected.approve({ approved: false, step: "send" });
    expect(outputOf(await edited.result())).toBe("final");
    expect((await rejected.result()).error).toMatchObject({ code: "approval_rejected", data: { step: "send" } });
    expect(labelsOf(rejected.id)).toEqual(["harmless"]);
  });

  test("an event goes only to the step that waits for its key", async () => {
    const run = await host.start(flows.keyed);
    await run.gates("each[0]/wait", "each[1]/wait");
    await run.resume({ event: "paid", payload: "no key" });
    await run.resume({ event: "paid", key: "commit-9", payload: "stale" });
    await run.resume({ event: "paid", key: "commit-1", payload: "one" });
    await run.gates("each[0]/wait");
    await run.resume({ event: "paid", key: "commit-0", payload: "zero" });
    expect(outputOf(await run.result())).toEqual(["zero", "one"]);
  });

  test("events sent together go to different steps, the longest-waiting first", async () => {
    const run = await host.start(flows.queueing);
    const { metadata } = await run.gates("each[0]/wait", "each[1]/wait", "each[2]/wait");
    for (const { step } of metadata.pending ?? []) await run.resume({ event: "paid", payload: step });
    expect(outputOf(await run.result())).toEqual(["each[0]/wait", "each[1]/wait", "each[2]/wait"]);
  });

  test("a payload that fails its schema is refused, and the next one is taken", async () => {
    const run = await host.start(flows.typedEvent);
    await run.resume({ event: "paid", payload: { amount: "12" } });
    await run.resume({ event: "refunded", payload: { amount: 12 } });
    const envelope = await run.result();
    expect(outputOf(envelope)).toBe("refunded 12");
    expect(envelope.logs).toMatchObject([{ step: "s/wait", message: expect.stringContaining("payload.amount: ") }]);
  });

  test("a wait that runs out can be caught", async () => {
    expect(outputOf(await host.run(flows.impatient))).toBe("suspend_timeout");
  });

  test("a run is suspended only once nothing else is under way", async () => {
    const run = await host.start(flows.halfWorking);
    await until(() => callsOf(run.id).length);
    expect(await run.gates("each[0]/wait")).toMatchObject({ status: "running", status_detail: "" });
    callsOf(run.id)[0]?.release();
    await run.until(({ status_detail }) => status_detail === "suspended");
    await run.resume({ event: "paid", payload: "late" });
    expect(outputOf(await run.result())).toEqual(["late", "work1"]);
  });

  test("cancelling stops every child, tool and gate, and neither collect nor catch swallows it", async () => {
    const run = await host.start(flows.busy);
    await run.gates("both/right/s/gate");
    await until(() => callsOf(run.id).length === 2);
    await run.cancel();
    const envelope = await run.result();
    expect(envelope).toMatchObject({
      status: "cancelled",
      cancellation: { requested_at: expect.any(String) },
      metadata: { pending: [] },
    });
    expect(statusesOf(envelope)).toEqual({
      both: "cancelled",
      "both/left/each": "cancelled",
      "both/right/s": "cancelled",
    });
    expect(callsOf(run.id).map(({ state }) => state)).toEqual(["aborted", "aborted"]);
  });
});

describe.concurrent("on the wire", { tags: ["temporal"] }, () => {
  const statusOf = async (id: string) => (await temporal.client.workflow.getHandle(id).describe()).status.name;

  test("a cancelled run and its children end as cancelled, and its memo holds an envelope", async () => {
    const run = await temporal.start(flows.busy);
    await run.gates("both/right/s/gate");
    await until(() => callsOf(run.id).length === 2);
    await run.cancel();
    await run.result();
    const ids = ["", "/both/left/each[0-0]", "/both/left/each[1]/s", "/both/right/s"].map((path) => run.id + path);
    expect(await Promise.all(ids.map(statusOf))).toEqual(ids.map(() => "CANCELLED"));
    expect((await run.handle.describe()).memo?.envelope).toMatchObject({ run_id: run.id, status: "cancelled" });
  });

  test("a signal may go straight to the child that holds the gate", async () => {
    const run = await temporal.start(flows.restricted);
    const [gate] = (await run.gates("s/gate")).metadata.pending ?? [];
    await temporal.client.workflow
      .getHandle(gate?.run_id as string)
      .signal("approve", { approved: true, who: "legal" });
    expect(outputOf(await run.result())).toEqual({ approved: true, who: "legal" });
  });

  test("a child that is terminated fails its step, and takes the gates below it off the list", async () => {
    const run = await temporal.start(flows.abandoned);
    await run.gates("s/t/gate");
    await temporal.client.workflow.getHandle(`${run.id}/s`).terminate();
    await run.gates("last");
    await run.approve({ approved: true });
    expect(outputOf(await run.result())).toBe("interrupted");
  });

  test("an unknown signal is logged", async () => {
    const run = await temporal.start(flows.guarded);
    await run.handle.signal("aprove", { approved: true });
    await run.until(logged('ignored the unknown signal "aprove". Signals: approve, resume'));
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
  });

  test("the Web UI's details list a gate and its signal, with the user's text kept as text", async () => {
    const run = await temporal.start(flows.hostile);
    await run.gates("a`b");
    const { currentDetails } = await run.handle.query<any>("__temporal_workflow_metadata");
    expect(currentDetails).toContain("`` a`b `` awaits approval: \\[click]\\(http\\://x.example) # \\<img src=x>");
    expect(currentDetails).toContain('Signal `approve` with `` {"approved":true,"step":"a`b"} ``');
    expect((await run.handle.describe()).searchAttributes.PerdureStatus).toEqual(["approval_required"]);
    await run.cancel();
    await run.result();
  });
});
