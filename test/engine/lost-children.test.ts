// @module-tag temporal
import { describe, expect, test } from "vitest";
import { failureLines } from "../../dist/cli/view/status-lines.js";
import { temporalHost } from "../support/hosts.js";
import * as flows from "./fixtures/lost-children.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/lost-children.ts`);

/** Runs a workflow up to its gate, and terminates one of its children: by default, the one that holds the gate. */
async function terminating(workflow: any, child?: string) {
  const run = await temporal.start(workflow);
  const { metadata } = await run.until(({ metadata }) => metadata.parked);
  const id = child === undefined ? (metadata.pending?.[0]?.run_id as string) : `${run.id}/${child}`;
  await temporal.client.workflow.getHandle(id).terminate();
  return { ...(await run.result()), id };
}

describe.concurrent("when a child is terminated", () => {
  test("a shard and its items are named as possibly not undone, and all else is undone", async () => {
    const envelope = await terminating(flows.shard);
    const message = expect.stringContaining(`items 2 to 3 are possibly not undone: its child run "${envelope.id}"`);
    expect(envelope.metadata.compensation).toEqual({
      undone: [expect.stringMatching(/^each\[[01]]\/book$/), expect.stringMatching(/^each\[[01]]\/book$/), "first"],
      undone_count: 3,
      failed: [{ step: "each[2-3]", code: "interrupted", message, possibly: true, items: { from: 2, to: 3 } }],
      failed_count: 1,
    });
    expect(failureLines(envelope).join("\n")).toContain("each[2-3]: items 2 to 3 are possibly not undone");
  });

  test.for([
    { what: "a subworkflow whose open child did the step", flow: flows.deep, child: "s", step: "s" },
    { what: "a subworkflow whose closed child did the step", flow: flows.closedBelow, step: "s" },
    { what: "a shard of a shard", flow: flows.nestedShard, step: "each[1-1]" },
    { what: "a graph", flow: flows.inGraph, child: "plan", step: "plan" },
    { what: "a graph's task", flow: flows.inGraph, step: "plan/a" },
    { what: "a segment", flow: flows.inSegment, step: expect.stringMatching(/^s\/s\d+\+$/) },
    { what: "a child that is undoing steps", flow: flows.undoing, step: "each[0-0]" },
  ])("$what is named", async ({ flow, child, step }) => {
    const { metadata } = await terminating(flow, child);
    const message = expect.stringMatching(/possibly not undone: .*terminated/i);
    expect(metadata.compensation?.failed).toMatchObject([{ step, code: "interrupted", message }]);
  });

  test.for([
    { what: "has no compensations", flow: flows.harmless },
    { what: "has yet to reach a step that has one", flow: flows.notYet },
  ])("one that $what is not named", async ({ flow }) => {
    const { error, metadata } = await terminating(flow);
    expect(error.code).toBe("interrupted");
    expect(metadata.compensation?.failed ?? []).toEqual([]);
  });
});
