// @module-tag temporal
// What the Web UI reads of a run: its history, its metadata and the list of workflows.
import { readFileSync } from "node:fs";
import type { WorkflowHandle } from "@temporalio/client";
import { describe, expect, test } from "vitest";
import { RUNS_QUERY } from "../../dist/contracts/wire.js";
import { useEndpoint } from "../agents/endpoint.js";
import { continued } from "../checkpoints/fill.js";
import { outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";

const model = await useEndpoint();
const { client, start, taskQueue } = temporalHost(new URL("./workflows.ts", import.meta.url).pathname);

/** The timers of gates in a workflow's latest history, each as its summary and whether it still runs. */
async function gatesOnTimeline(handle: WorkflowHandle) {
  const events = (await client.workflow.getHandle(handle.workflowId).fetchHistory()).events ?? [];
  const cancelled = events.map((event) => event.timerCanceledEventAttributes?.timerId);
  return events.flatMap(({ timerStartedEventAttributes: timer, userMetadata }) => {
    const summary = timer && JSON.parse(Buffer.from(userMetadata!.summary!.data!).toString());
    return summary?.includes("awaits") ? `${summary} (${cancelled.includes(timer!.timerId) ? "closed" : "open"})` : [];
  });
}

const metadataOf = (handle: WorkflowHandle) => handle.query<any>("__temporal_workflow_metadata");

describe("a run", { concurrent: true }, () => {
  test("has one timer for each gate, from its opening to its answer, and none for one that never waits", async () => {
    const run = await start("in-turn");
    await run.approve({ approved: true, step: "early" });
    await run.gates("gate");
    expect(await gatesOnTimeline(run.handle)).toEqual(["gate: awaits approval (open)"]);
    await run.approve({ approved: true, step: "gate" });
    await run.gates("timed");
    await run.approve({ approved: true, step: "timed" });
    await run.gates("paid");
    await run.resume({ event: "paid" });
    outputOf(await run.result());
    expect(await gatesOnTimeline(run.handle)).toEqual([
      "gate: awaits approval (closed)",
      "timed: awaits approval (closed)",
      "paid: awaits an event (closed)",
    ]);
  });

  test("shows the first 200 gates of its children, which each show all their own", async () => {
    const run = await start("many");
    const { child_run_refs } = await run.until(({ metadata }) => metadata.pending_count === 210);
    await run.approve({ approved: true, step: "each[0]/gate" });
    await run.until(({ metadata }) => metadata.pending_count === 209);
    expect(await gatesOnTimeline(run.handle)).toHaveLength(200);
    const inChildren = await Promise.all(
      child_run_refs.map(({ id }) => gatesOnTimeline(client.workflow.getHandle(id))),
    );
    expect(inChildren.flat()).toHaveLength(210);
    expect(inChildren.flat().filter((gate) => gate.endsWith("(closed)"))).toEqual([
      "each[0]/gate: awaits approval (closed)",
    ]);
    await run.handle.terminate();
  });

  test("lists its cost and its latest steps, and shows them and its gate again after a checkpoint", async () => {
    model.play([{ text: "Hi", usage: { input: 1_000, output: 100 } }]);
    const run = await start("long", {}, { maxTotalCostUsd: 5 });
    await run.gates("gate");
    const { currentDetails } = await metadataOf(run.handle);
    expect(currentDetails).toContain("**Cost:** `$0.0045`, for 1000 tokens in and 100 out");
    expect(currentDetails).toContain("**Steps** (30 of 46)\n\n- `try/*it*` failed with `outage`\n- `t13` succeeded\n");
    expect(currentDetails).toMatch(/- `each` succeeded \(2 of 2 items, 0 failed\)\n- `gate` running$/);

    await continued(client, run.id);
    await run.gates("gate");
    expect(await gatesOnTimeline(run.handle)).toEqual(["gate: awaits approval (open)"]);
    const after = (await metadataOf(run.handle)).currentDetails;
    for (const part of ["`$0.0045`", "`try/*it*` failed", "`t39` succeeded", "`gate` running"])
      expect(after).toContain(part);

    const listed = async (query: string) => {
      const page = await client.workflowService.listWorkflowExecutions({ namespace: "default", query });
      return page.executions.map(({ type }) => type!.name).sort();
    };
    const ours = `TaskQueue = "${taskQueue}" AND WorkflowType NOT IN ("in-turn", "many", "order", "payment")`;
    // The ledger, the map's shard, and both histories of the root.
    await until(
      async () =>
        (await listed(ours)).length >= 4 && (await listed(`${ours} AND ExecutionStatus = "ContinuedAsNew"`)).length,
    );
    expect(await listed(ours)).toContain("perdure.ledger");
    expect(await listed(`${RUNS_QUERY} AND ${ours}`)).toEqual(["long"]);
  });

  test("describes each signal, query and update, and marks those that are Perdure's own", async () => {
    const run = await start("in-turn");
    await run.gates("gate");
    const { queryDefinitions, signalDefinitions, updateDefinitions } = (await metadataOf(run.handle)).definition;
    const handlers = [...queryDefinitions, ...signalDefinitions, ...updateDefinitions].filter(
      ({ name }) => !name.startsWith("__"),
    );
    const isMarked = ({ description }: any) => description.startsWith("Perdure's own");
    expect(handlers.filter(({ description }) => !description)).toEqual([]);
    expect(handlers.filter((each) => !isMarked(each)).map(({ name }) => name)).toEqual([
      ...["result", "approve", "resume", "pause", "unpause", "answer"],
    ]);
    for (const { name } of handlers.filter(isMarked)) expect(name).toMatch(/^perdure\./);
  });

  test("gives a plain client a receipt from the update `answer`, wherever the gate is", async () => {
    const [nested, flat] = await Promise.all([start("order"), start("in-turn")]);
    await Promise.all([nested.gates("payment/gate"), flat.gates("gate")]);
    const answer = ({ handle }: typeof flat, argument: unknown) => handle.executeUpdate("answer", { args: [argument] });

    expect(await answer(nested, "yes")).toEqual({
      outcome: "refused",
      reason: expect.stringContaining('the string "yes"'),
    });
    // Another language has one type for the argument, and writes null for each field that is not set.
    const unset = { approved: null, note: null, event: null, payload: null };
    expect(await answer(nested, { ...unset, approved: true, step: "payment/gate", who: "ann" })).toEqual({
      outcome: "taken",
      step: "payment/gate",
    });
    expect((await nested.result()).status).toBe("succeeded");
    expect(await gatesOnTimeline(nested.handle)).toEqual(["payment/gate: awaits approval (closed)"]);

    expect(await answer(flat, { ...unset, event: "paid", id: "1" })).toEqual({ outcome: "held" });
    expect(await answer(flat, { event: "paid", id: "1" })).toMatchObject({ outcome: "duplicate" });
    const byOldName = await flat.handle.executeUpdate("perdure.answer", {
      args: [{ kind: "approval", approved: true }],
    });
    expect(byOldName).toEqual({ outcome: "taken", step: "gate" });
  });
});

test("the manual gives the list query that `perdure dev` prints", () => {
  expect(readFileSync("docs/web-ui.md", "utf8")).toContain(`\n${RUNS_QUERY}\n`);
});
