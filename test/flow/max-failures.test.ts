import { expect, test } from "vitest";
import { checkWorkflow } from "../../dist/definition/check-workflow.js";
import { each, flow, labelsOf } from "../engine/fixtures/probe.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import * as flows from "./workflows.js";

const temporal = temporalHost(`${import.meta.dirname}/workflows.ts`);

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("no item starts after the failure that is one too many, though each was in another shard", async () => {
    const { error, run_id } = await host.run(flows.outage, 6);
    expect(error).toMatchObject({ code: "max_failures", data: { step: "each" } });
    expect(error.message).toContain("The latest: step 'each[18]/item': refused");
    expect(labelsOf(run_id)).toHaveLength(19);
  });

  test("the failures of shards that run at once are added up while those are still open", async () => {
    const { error, metadata } = await host.run(flows.scattered);
    expect([error.code, metadata.pending]).toEqual(["max_failures", []]);
    expect(error.message).toContain("boom");
  });

  test("as many failures as the limit are collected", async () => {
    expect(outputOf(await host.run(flows.withinLimit))).toMatchObject({ succeeded: 3, failed: 3 });
  });
});

test("maxFailures needs collect", () => {
  expect(
    checkWorkflow(
      flow(
        "w",
        each(1, () => flows.boom, { maxFailures: 0 }),
      ),
    ),
  ).toEqual([`step 'each': "maxFailures" needs "onError": "collect"`]);
});
