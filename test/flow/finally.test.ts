import { workflow } from "perdure";
import { testRun } from "perdure/testing";
import { expect, test } from "vitest";
import { checkWorkflow } from "../../dist/definition/check-workflow.js";
import { compute, labelsOf } from "../engine/fixtures/probe.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import * as flows from "./workflows.js";

const temporal = temporalHost(`${import.meta.dirname}/workflows.ts`);
const outcomeIn = ({ steps }: any) => steps.find(({ id }: any) => id === "finally/report").output;

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  const error = { code: "refused", message: "boom said no", step: "if-fail/boom" };
  test.for([
    ["succeed", { status: "succeeded", output: "whole" }, ["book", "report succeeded"]],
    ["end", { status: "succeeded", output: "early" }, ["book", "report succeeded"]],
    ["fail", { status: "failed", error }, ["book", "boom", "undo-book", "report failed"]],
    [7, { status: "failed", error: { code: "input_invalid", message: expect.any(String) } }, ["report failed"]],
  ] as const)("finally runs last, and reads the outcome, for the input %s", async ([input, outcome, calls]) => {
    const envelope = await host.run(flows.closing, input);
    expect([envelope.status, outcomeIn(envelope), labelsOf(envelope.run_id)]).toEqual([outcome.status, outcome, calls]);
  });

  test("finally runs after a timeout", async () => {
    expect(outcomeIn(await host.run(flows.closingTimed, "")).error.code).toBe("timeout");
  });

  test("a subworkflow that fails undoes its steps and runs its finally, before its caller does", async () => {
    const { run_id } = await host.run(flows.closingNested, "fail");
    expect(labelsOf(run_id).slice(3)).toEqual(["undo-book", "report failed", "undo-outer", "root failed"]);
  });

  test("a gate in a finally takes its answer while the run is being cancelled", async () => {
    const run = await host.start(flows.closingAtGate, "wait");
    await run.gates("sub/if-wait/review");
    await run.cancel();
    for (const step of ["sub/finally/sure", "finally/sure"]) {
      expect((await run.gates(step)).status).toBe("cancelling");
      await run.cancel();
      await run.approve({ approved: true, step });
    }
    expect((await run.result()).status).toBe("cancelled");
    expect(labelsOf(run.id)).toEqual(["book", "undo-book", "report cancelled", "root cancelled"]);
  });

  test("a cancellation during the finally of a run that has succeeded comes too late", async () => {
    const run = await host.start(flows.closingAtGate, "succeed");
    await run.approve({ approved: true, step: "sub/finally/sure" });
    await run.gates("finally/sure");
    await run.cancel();
    await run.approve({ approved: true });
    expect(outputOf(await run.result())).toBe("whole");
  });

  test("a finally that fails undoes its own steps alone, and fails only a run that had succeeded", async () => {
    const [good, bad] = [await host.run(flows.closingBadly, "succeed"), await host.run(flows.closingBadly, "fail")];
    expect([good.error.data?.step, bad.error.data?.step]).toEqual(["finally/sweep", "if-fail/boom"]);
    expect(labelsOf(good.run_id)).toEqual(["book", "tidy", "sweep", "undo-tidy"]);
    expect(bad.logs.at(-1)).toMatchObject({ level: "error", step: "finally/sweep", message: /finally has failed/ });
  });
});

test("the cap inside a race ends the run, and its finally reads that", async () => {
  const spend = { kind: "agent", id: "ask", adapter: "anthropic/claude-sonnet-4-5", prompt: "Hello" };
  const steps = [
    flows.race({ spend: [flows.nap("first", 1), spend], other: [flows.undoable("book"), flows.nap("long", 1e6)] }),
  ];
  const { envelope } = await testRun(
    { id: "capped", steps, finally: [flows.report()] },
    { model: ["Hi"], maxTotalCostUsd: 0 },
  );
  expect(envelope.status).toBe("budget_exceeded");
  expect(labelsOf(envelope.run_id)).toEqual(["book", "undo-book", "report budget_exceeded"]);
});

test("the builder's finally follows a step or returns, and is no field until it is called", async () => {
  const start = workflow({ id: "built" }).transform("a", () => 1);
  for (const built of [start, start.returns(() => 1)]) {
    expect(checkWorkflow(built)).toEqual([]);
    const { envelope } = await testRun(built.finally((s) => s.transform("report", (b) => b.outcome)));
    expect(outcomeIn(envelope)).toEqual({ status: "succeeded", output: 1 });
  }
});

test("a finally is checked as other steps are", () => {
  const wrong = { id: "w", steps: [compute("finally", () => 1)], finally: [{ kind: "end", id: "stop" }] };
  expect(checkWorkflow(wrong)).toEqual([
    'workflow: a step has the id "finally", which the paths of its finally begin with',
    `step 'finally/stop': "end" is not allowed in a finally`,
  ]);
  expect(checkWorkflow({ id: "w", steps: [], finally: () => [] })[0]).toContain('"finally" must be an array of steps');
});
