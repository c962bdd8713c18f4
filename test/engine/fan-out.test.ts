import { describe, expect, test } from "vitest";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import * as flows from "./fixtures/fan-out.js";
import { callsOf, labelsOf, range } from "./fixtures/probe.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/fan-out.ts`);
const running = (id: string) => callsOf(id).filter(({ state }) => state === "running");

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("a map of nothing gives an empty list, and a tree of shards keeps the items' order", async () => {
    expect(outputOf(await host.run(flows.tree, 0))).toEqual([]);
    const envelope = await host.run(flows.tree, 41);
    expect(outputOf(envelope)).toEqual(range(41).map((item) => item * 2));
    expect(envelope.steps).toMatchObject([{ id: "each", counts: { total: 41, succeeded: 41, failed: 0 } }]);
    expect(envelope.child_run_refs.length).toBeLessThanOrEqual(16);
  });

  test.for([
    { flow: flows.serial, items: 3, cap: 1 },
    { flow: flows.capped, items: 9, cap: 3 },
  ])("a cap of $cap keeps exactly $cap in flight, across shards", async ({ flow, items, cap }) => {
    const run = await host.start(flow, items);
    for (let done = 0; done < items; done++) {
      await until(() => running(run.id).length >= Math.min(cap, items - done));
      expect(callsOf(run.id)).toHaveLength(Math.min(done + cap, items));
      // The newest ends first, so the oldest items hold their slots to the last.
      const newest = running(run.id).at(-1);
      newest?.release();
      await until(() => newest?.state === "done");
    }
    expect(outputOf(await run.result())).toEqual(range(items).map((index) => `call${index}`));
  });

  test.for([flows.parked, flows.parkedInTree])("in $id, a parked item holds up no other", async (flow) => {
    const run = await host.start(flow, 20);
    const envelope = await run.until(({ steps, metadata }) => steps[0]?.counts?.succeeded === 19 && metadata.parked);
    expect(envelope.metadata.pending).toMatchObject([{ step: "each[0]/gate" }]);
    await run.approve({ approved: true });
    expect(outputOf(await run.result())).toHaveLength(20);
  });

  test("the first failure cancels the items in flight, in every shard, and no new one starts", async () => {
    const run = await host.start(flows.failFast);
    await until(() => running(run.id).length === 3);
    callsOf(run.id)
      .find(({ label }) => label === "call2")
      ?.release();
    expect((await run.result()).error).toMatchObject({ code: "refused", data: { step: "each[2]/call" } });
    expect(labelsOf(run.id, "aborted").sort()).toEqual(["call0", "call1"]);
    expect(callsOf(run.id)).toHaveLength(3);
  });

  test("collect gives every item's result, and the counts", async () => {
    expect(outputOf(await host.run(flows.collecting, ["a", "b", "c"]))).toEqual({
      results: [
        { status: "fulfilled", index: 0, value: "a" },
        { status: "rejected", index: 1, item: "b", error: "call1 said no" },
        { status: "fulfilled", index: 2, value: "c" },
      ],
      succeeded: 2,
      failed: 1,
    });
  });

  test("when one item of a hundred is retried, the others do not run again", async () => {
    const envelope = await host.run(flows.oneRetried, 100);
    expect(outputOf(envelope)).toHaveLength(100);
    expect(labelsOf(envelope.run_id).sort()).toEqual([...range(100), 40].map((index) => `call${index}`).sort());
  });

  test("items read the enclosing scope, and never each other's steps", async () => {
    expect(outputOf(await host.run(flows.strangers))).toEqual([
      [
        [["outer"], 0, 0],
        [["outer"], 1, 1],
      ],
      false,
    ]);
  });

  test("while one item of a pipeline is slow, the others pass through every stage", async () => {
    const run = await host.start(flows.piped);
    await run.until(({ steps }) => steps[0]?.counts?.succeeded === 3);
    expect(labelsOf(run.id, "running")).toEqual(["find0"]);
    running(run.id)[0]?.release();
    expect(outputOf(await run.result())).toEqual(
      ["a", "b", "c", "d"].map((item, index) => [`undefined:${item}`, `undefined:${item}${index}`]),
    );
  });

  test("two stages may not share an id, since they would share a path and a key", async () => {
    expect((await host.run(flows.twinStages)).error.message).toContain(`step 'line[0]/same': duplicate id "same"`);
  });

  test("children's ids stay within 255 bytes, whatever their steps are called", async () => {
    const envelope = await host.run(flows.longNames);
    expect(outputOf(envelope)).toEqual([1, 1]);
    expect(Buffer.byteLength(envelope.child_run_refs[0]?.id as string)).toBeLessThanOrEqual(255);
  });

  test("a failed run undoes its steps in reverse, goes on past one that fails, and keeps its first error", async () => {
    const envelope = await host.run(flows.saga);
    expect(labelsOf(envelope.run_id)).toEqual(["a", "b", "c", "d", "undo c", "undo b", "undo a"]);
    expect(envelope.error).toMatchObject({ code: "tool_failed", data: { step: "d" } });
    expect(envelope.metadata.compensation).toEqual({
      undone: ["c", "a"],
      undone_count: 2,
      failed: [{ step: "b", code: "refused", message: "undo b said no" }],
      failed_count: 1,
    });
  });

  test.for(["fail", "hold"])("compensation reaches through branches, items and subworkflows: %s", async (how) => {
    const run = await host.start(flows.deepSaga, how);
    await until(() => labelsOf(run.id).includes("last"));
    if (how === "hold") await run.cancel();
    const envelope = await run.result();
    expect(envelope.status).toBe(how === "hold" ? "cancelled" : "failed");
    expect(labelsOf(run.id).slice(7)).toEqual([
      "undo left",
      "undo inner",
      "undo item1",
      "undo inner",
      "undo item0",
      "undo first",
    ]);
    expect(envelope.metadata.compensation?.undone.slice(1, 3)).toEqual(["each[1]/g/s/inner", "each[1]/g/item"]);
  });

  test("a container that an end has left is undone too", async () => {
    expect(labelsOf((await host.run(flows.endedSaga)).run_id)).toEqual(["book", "last", "undo"]);
  });

  test("a run that succeeds undoes nothing", async () => {
    const envelope = await host.run(flows.deepSaga, "succeed");
    expect(labelsOf(envelope.run_id).at(-1)).toBe("last");
    expect(envelope.metadata.compensation).toBeUndefined();
  });

  test("each iteration is undone with the output that it had", async () => {
    expect(labelsOf((await host.run(flows.loopSaga)).run_id)).toEqual(["last", "undo 2", "undo 1"]);
  });

  test("under collect, a failed item undoes only its own steps", async () => {
    const envelope = await host.run(flows.collectSaga);
    expect(labelsOf(envelope.run_id)).toEqual(["book0", "pay0", "book1", "pay1", "undo book1"]);
    expect(envelope).toMatchObject({ status: "succeeded", metadata: { compensation: { undone: ["each[1]/g/book"] } } });
  });
});

describe("at size", { tags: ["temporal"] }, () => {
  const largestHistory = async (rootId: string, childIds: string[]) => {
    const all = await Promise.all([rootId, ...childIds].map((id) => temporal.client.workflow.getHandle(id).describe()));
    return {
      events: Math.max(...all.map(({ historyLength }) => historyLength)),
      bytes: Math.max(...all.map(({ historySize }) => historySize ?? 0)),
    };
  };

  test("a map of 5,000 calls with no cap finishes, in order, in small histories", { timeout: 300_000 }, async () => {
    const envelope = await temporal.run(flows.wide, 5_000);
    expect(outputOf(envelope)).toEqual(range(5_000).map((item) => item * 2));
    expect(callsOf(envelope.run_id)).toHaveLength(5_000);
    expect(
      (
        await largestHistory(
          envelope.run_id,
          envelope.child_run_refs.map(({ id }) => id as string),
        )
      ).events,
    ).toBeLessThan(5_000);
  });

  test("many medium payloads at once stay within a workflow task", async () => {
    expect(outputOf(await temporal.run(flows.medium))).toBe(150 * 31_000);
  });

  test("so do the results of many local activities", async () => {
    expect(outputOf(await temporal.run(flows.mediumLocal))).toBe(200 * 25_000);
  });

  test("a shard whose history fills hands its remaining items on", async () => {
    const envelope = await temporal.run(flows.heavyItems);
    expect(outputOf(envelope)).toEqual(range(90));
    expect(envelope.steps[0]?.counts).toEqual({ total: 90, succeeded: 90, failed: 0 });
    const shard = await temporal.client.workflow
      .getHandle(envelope.child_run_refs[0]?.id as string)
      .query<any>("result");
    expect(shard.child_run_refs).toMatchObject([{ id: expect.stringMatching(/each\[\d+-89]$/) }]);
  });

  test("a long list in an item goes on in segments, which pass on its bindings and its end", async () => {
    const { run_id } = await temporal.run(flows.heavyItem);
    const envelope = await temporal.client.workflow.getHandle(`${run_id}/each[0]/list`).query<any>("result");
    expect(outputOf(envelope)).toEqual([30_000, 90]);
    expect(envelope.child_run_refs).toMatchObject([{ id: expect.stringMatching(/\/s\d+\+$/) }]);
    expect(envelope.steps.at(-1)).toMatchObject({ id: "each[0]/list/done", status: "succeeded" });
    expect(callsOf(run_id)).toHaveLength(90);
  });

  test.for([inProcessHost(), temporal])(
    "on the $name host a long loop goes on from a checkpoint, and an early answer finds its gate there",
    async (host) => {
      const run = await host.start(flows.spinning, 36_000);
      await run.approve({ approved: true, step: "spin[35999]/if/gate" });
      const envelope = await run.result();
      expect(outputOf(envelope)).toBe(36_000);
      expect(envelope.child_run_refs).toEqual([]);
    },
  );

  test("a long loop in an item goes on in segments, and an answer finds its gate there", async () => {
    const run = await inProcessHost().start(flows.spinningItem, 36_000);
    const { metadata } = await run.gates("each[0]/item/spin[35999]/if/gate");
    expect(metadata.pending?.[0]?.run_id).toMatch(/\/spin\[\d+\+]$/);
    await run.approve({ approved: true });
    expect(outputOf(await run.result())).toEqual([36_000]);
  });
});
