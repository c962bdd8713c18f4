import { describe, expect, test } from "vitest";
import { describeHosts, inProcessHost, outputOf, statusesOf, temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { callsOf, labelsOf } from "./fixtures/probe.js";
import * as flows from "./fixtures/steps.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/steps.ts`);

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("a step reads the input, earlier outputs and the run", async () => {
    const envelope = await host.run(flows.chain, { n: 21 });
    expect(outputOf(envelope)).toEqual({
      a: 2,
      b: 42,
      run: { id: envelope.run_id, startedAt: expect.stringMatching(/^\d{4}-.*Z$/) },
    });
  });

  test("the envelope has every key, in order, and a record for each step", async () => {
    const envelope = await host.run(flows.chain, { n: 1 });
    expect(Object.keys(envelope).join(" ")).toBe(
      "schema version run_id status status_detail outputs artifact_refs evidence_refs logs replay provenance " +
        "timestamps error cancellation metadata steps parent_run_id child_run_refs",
    );
    const times = { started_at: expect.any(String), ended_at: expect.any(String) };
    expect(envelope.steps).toEqual([
      { id: "a", type: "tool", status: "succeeded", output: 2, attempts: 1, ...times },
      { id: "b", type: "transform", status: "succeeded", output: 2, ...times },
    ]);
    expect(envelope).toMatchObject({
      provenance: { workflow_id: "chain" },
      metadata: { pending: [], cost_usd: 0 },
      timestamps: times,
    });
    expect(JSON.parse(JSON.stringify(envelope))).toStrictEqual(envelope);
  });

  test("a workflow's input and output are parsed, and an error names the field", async () => {
    expect(outputOf(await host.run(flows.checked, { n: 1 }))).toEqual({ n: 1, unit: "kg" });
    expect((await host.run(flows.checked, { n: "1" })).error).toMatchObject({
      code: "input_invalid",
      message: expect.stringContaining("input.n: "),
    });
    expect((await host.run(flows.checked, { n: 6 })).error).toMatchObject({
      code: "output_invalid",
      message: expect.stringContaining("output.n: "),
    });
  });

  test.for([
    { flow: flows.retries, input: { fail: "retryable" }, attempts: 3, code: "refused" },
    { flow: flows.retries, input: { fail: "crash" }, attempts: 3, code: "tool_failed" },
    { flow: flows.retries, input: { fail: "final" }, attempts: 1, code: "refused" },
    { flow: flows.retries, input: { fail: "crash", times: 2 }, attempts: 3, code: undefined },
    { flow: flows.retries, input: { label: 7 }, attempts: 0, code: "input_invalid" },
    { flow: flows.noPolicy, input: { fail: "crash" }, attempts: 1, code: "tool_failed" },
    { flow: flows.noPolicy, input: { fail: "retryable", times: 1 }, attempts: 2, code: undefined },
    { flow: flows.idempotent, input: {}, attempts: 2, code: undefined },
  ])("$flow.id makes $attempts calls for $input, all with one key", async ({ flow, input, attempts, code }) => {
    const envelope = await host.run(flow, input);
    const calls = callsOf(envelope.run_id);
    expect(envelope.error.code).toBe(code);
    expect(calls.map(({ attempt }) => attempt)).toEqual([1, 2, 3].slice(0, attempts));
    expect(new Set(calls.map(({ key }) => key)).size).toBe(Math.min(attempts, 1));
    expect(envelope.steps[0]?.attempts).toBe(Math.max(attempts, 1));
  });

  test("a call that times out is aborted, and not repeated", async () => {
    const envelope = await host.run(flows.slow);
    expect(envelope).toMatchObject({ status: "failed", status_detail: "timeout", error: { data: { step: "call" } } });
    expect(callsOf(envelope.run_id).map(({ state }) => state)).toEqual(["aborted"]);
  });

  test("idempotency keys differ between items, iterations and runs", async () => {
    const runs = await Promise.all([host.run(flows.keys), host.run(flows.keys)]);
    expect(new Set(runs.flatMap(({ run_id }) => callsOf(run_id).map(({ key }) => key))).size).toBe(8);
  });

  test("a tool with no driver fails, and lists the candidates", async () => {
    expect((await host.run(flows.unrouted)).error.message).toBe(
      `step 'each[2]/fetch': no_route — no candidate implements "test.probe". Candidates: none.`,
    );
  });

  test("logs and artifacts reach the root from children, from a failed call too", async () => {
    const envelope = await host.run(flows.logsAndArtifacts, [1, "two"]);
    expect(envelope.error).toMatchObject({ code: "output_invalid", message: expect.stringContaining("output.n: ") });
    expect(envelope.logs.map(({ step, message }) => [step, message])).toEqual([
      ["each[0]/call", "saw 1"],
      ["each[1]/call", "saw two"],
    ]);
    expect(envelope.artifact_refs.map(({ path }) => path)).toEqual(["out/1.txt", "out/two.txt"]);
  });

  test("a branch binds the side that it takes, and records the other as skipped", async () => {
    const envelope = await host.run(flows.branching, false);
    expect(outputOf(envelope)).toEqual(["n", ["no", "pick"]]);
    expect(statusesOf(envelope)).toMatchObject({ "pick/yes": "skipped", "pick/no": "succeeded" });
  });

  test("a loop sees its last iteration, and says when its limit has stopped it", async () => {
    const [none, exact, cut, strict] = await Promise.all([
      host.run(flows.looping, 0),
      host.run(flows.strictLoop, 3),
      host.run(flows.looping, 9),
      host.run(flows.strictLoop, 4),
    ]);
    expect(outputOf(none)).toEqual({ $perdure: "undefined" });
    expect(exact.steps.map(({ id, status_detail }) => status_detail ?? id)).toEqual([
      "count",
      "count[0]/n",
      "count[1]/n",
      "count[2]/n",
    ]);
    expect(cut.steps[0]).toMatchObject({ status: "succeeded", output: 3, status_detail: "max_iterations" });
    expect(strict.error).toMatchObject({ code: "max_iterations", data: { step: "count" } });
  });

  test("parallel branches do not see each other, and their bindings join afterwards", async () => {
    const envelope = await host.run(flows.branches);
    expect(outputOf(envelope)).toEqual([{ left: 2, right: false }, 2, false]);
    expect(Object.keys(statusesOf(envelope))).toContain("both/left/l");
  });

  test("a failing branch cancels the others", async () => {
    const run = await host.start(flows.failingBranch);
    await until(() => callsOf(run.id).length === 2);
    callsOf(run.id)
      .find(({ label }) => label === "bad")
      ?.release();
    const envelope = await run.result();
    expect(envelope.error).toMatchObject({ code: "refused", data: { step: "both/right/bad" } });
    expect(statusesOf(envelope)).toEqual({
      both: "failed",
      "both/left/stuck": "cancelled",
      "both/right/bad": "failed",
    });
    expect(labelsOf(run.id, "aborted")).toEqual(["stuck"]);
  });

  test("a subworkflow has bindings of its own, and by default its parent's input", async () => {
    expect(outputOf(await host.run(flows.isolated, "in"))).toEqual({ secret: 1, same: ["in", []], other: 1 });
  });

  test("closures hold through children of children", async () => {
    expect(outputOf(await host.run(flows.closures))).toEqual([
      [0, 1],
      [10, 11],
    ]);
  });

  test("a workflow may contain itself", async () => {
    expect(outputOf(await host.run(flows.recursive, 2))).toBe("bottom");
  });

  test("an error's code and path survive every child boundary", async () => {
    const envelope = await host.run(flows.deepFailure);
    expect(envelope.error).toEqual({
      code: "refused",
      message: "step 'each[1]/ship/build/call': refused — call said no",
      data: { step: "each[1]/ship/build/call" },
    });
    expect(labelsOf(envelope.run_id)).toEqual(["call", "call"]);
  });

  test("end finishes its own workflow, well or badly, past any catch", async () => {
    const [well, badly, child] = await Promise.all([
      host.run(flows.early, "well"),
      host.run(flows.early, "badly"),
      host.run(flows.earlyChild),
    ]);
    expect(outputOf(well)).toBe("early");
    expect(badly.error.message).toBe("step 'g/if/bad': no_stock — none left");
    expect(outputOf(child)).toBe(2);
    expect([well, badly, child].flatMap(({ run_id }) => labelsOf(run_id))).toEqual([]);
  });

  test("catch handles the codes that it lists, after the retries", async () => {
    const handled = await host.run(flows.caught, { fail: "retryable" });
    expect(outputOf(handled)).toEqual({ code: "refused", message: "call said no", step: "g/s/call" });
    expect(callsOf(handled.run_id)).toHaveLength(3);
    expect(handled.steps[1]).toMatchObject({ id: "g/s", status: "succeeded", status_detail: "caught" });
    expect((await host.run(flows.caught, { fail: "crash" })).error.code).toBe("tool_failed");
  });

  test("values keep their types through tools, items and subworkflows", async () => {
    expect(outputOf(await host.run(flows.values))).toEqual([
      86_400_000,
      ["undefined", "NaN"],
      [0, 255, 7, 9],
      true,
      "Date",
    ]);
  });

  test.for(["cycle", "function"])("a %s in a value fails its step, which says where it sits", async (what) => {
    expect((await host.run(flows.unstorable, what)).error.message).toContain(
      `step 'bad': output_invalid — output.list[1].back is a ${what}`,
    );
  });

  test("a large value passes through storage, and its record shows a preview", async () => {
    const envelope = await host.run(flows.large);
    expect(outputOf(envelope)).toEqual([[200_000, 200_001], 200_000]);
    expect(envelope.steps[0]?.output).toEqual({
      preview: expect.stringMatching(/^{"text":"xxx/),
      bytes: expect.closeTo(200_000, -2),
    });
  });

  test("a selector that catches errors still sees a stored value", async () => {
    expect(outputOf(await host.run(flows.guardedRead))).toBe(100_000);
  });

  test.for(Object.keys(flows.selectors))("a throw in %s fails the run", async (field) => {
    expect(await host.run(flows.selectors[field])).toMatchObject({
      status: "failed",
      error: { message: "step 's': step_failed — boom" },
    });
  });

  test.for([
    ["throws", "step 'each[0]': step_failed — boom"],
    ["end", `step 'each[0]/stop': "end" is not allowed in an item`],
    ["typo", `step 'each[0]/x': unknown kind "tol". Kinds: tool, agent, transform`],
  ])("a body that %s is reported when it is called", async ([input, message]) => {
    expect((await host.run(flows.badBody, input)).error.message).toContain(message);
  });

  test("a selector that changes a binding changes only its own copy", async () => {
    expect(outputOf(await host.run(flows.mutating))).toEqual({ list: [3, 1, 2], sorted: [1, 2, 3], each: [[3, 2]] });
  });

  test("over may give the bindings themselves, stored ones included", async () => {
    expect(outputOf(await host.run(flows.overBindings))).toEqual([50_000]);
  });

  test("a tool's own code is its own, even if Perdure has one of that name", async () => {
    const envelope = await host.run(flows.noPolicy, { fail: "final", code: "storage_unreachable" });
    expect([envelope.error.code, callsOf(envelope.run_id).length]).toEqual(["storage_unreachable", 1]);
  });

  test("over must give an array", async () => {
    expect((await host.run(flows.notAList)).error.message).toBe(
      `step 'each': step_failed — "over" must give an array, but gave an object`,
    );
  });

  test("sleep waits for a duration, and refuses a time with no offset", async () => {
    const [nap] = (await host.run(flows.sleeping, "2001-01-01T00:00:00+01:00")).steps;
    expect(Date.parse(nap?.ended_at as string) - Date.parse(nap?.started_at as string)).toBeGreaterThanOrEqual(19);
    expect((await host.run(flows.sleeping, "2001-01-01 09:00")).error.message).toContain(
      `step 'past': step_failed — "until" must give`,
    );
  });

  test("a workflow's timeout stops its work", async () => {
    const envelope = await host.run(flows.timed);
    expect(envelope).toMatchObject({ status: "failed", status_detail: "timeout", steps: [{ status: "cancelled" }] });
    expect(labelsOf(envelope.run_id, "running")).toEqual([]);
  });

  test.for(["activity", "local", "batch"])(
    "dispatch %s gives each call its own outcome, retries and key",
    async (dispatch) => {
      const envelope = await host.run(flows.dispatched, dispatch);
      expect(outputOf(envelope).results.map((result: any) => result.value ?? result.error)).toEqual([
        "call0",
        "call1",
        "call2",
        "call3",
        "call4 said no",
        "call5",
      ]);
      expect(labelsOf(envelope.run_id).sort()).toEqual(["call0", "call1", "call2", "call3", "call3", "call4", "call5"]);
      expect(new Set(callsOf(envelope.run_id).map(({ key }) => key)).size).toBe(6);
    },
  );

  test("the envelope of a long run is bounded, and says what it left out", async () => {
    const envelope = await host.run(flows.manySteps);
    expect(envelope.metadata).toMatchObject({ omitted: { steps: 201 }, progress: { succeeded: 1_201 } });
    expect(envelope.steps[0]?.output).toMatchObject({ bytes: 9_002 });
    expect(envelope.steps.at(-1)?.id).toBe("last");
    expect(JSON.stringify(envelope).length).toBeLessThan(700_000);
  });
});

describe.concurrent("on the wire", { tags: ["temporal"] }, () => {
  test("a failure's type is its code, and its detail is the envelope", async () => {
    const { handle } = await temporal.start(flows.noPolicy, { fail: "final" });
    await expect(handle.result()).rejects.toMatchObject({
      cause: { type: "refused", nonRetryable: true, details: [{ status: "failed", status_detail: "refused" }] },
    });
  });

  test("an unknown workflow fails at once, and lists the known ones", async () => {
    expect((await temporal.run("chian")).error).toMatchObject({
      code: "unknown_workflow",
      message: expect.stringMatching(/"chian".*Workflows: .*chain/),
    });
  });

  test.for([{ maxTotalCostUSD: 5 }, { maxTotalCostUsd: "5" }, { maxTotalCostUsd: null }, "fast"])(
    "the options %j are refused",
    async (options) => {
      const envelope = await temporal.run(flows.chain, { n: 1 }, options as object);
      expect(envelope.error).toMatchObject({
        code: "input_invalid",
        message: expect.stringContaining("the run's options"),
      });
      expect(envelope.steps).toEqual([]);
    },
  );

  test.for(["fs", "fetch"])("a selector that calls %s is told that this belongs in a tool", async (what) => {
    expect((await temporal.run(flows.impure, what)).error.message).toMatch(
      /^step 'read': step_failed — .*belongs in a tool/,
    );
  });

  test("history reads as the user's workflow", async () => {
    const run = await temporal.start(flows.isolated, "in");
    const { child_run_refs } = await run.result();
    expect(child_run_refs).toEqual(
      ["same", "other"].map((label) => ({ type: "run", id: `${run.id}/${label}`, label })),
    );
    const child = temporal.client.workflow.getHandle(`${run.id}/same`);
    expect((await child.describe()).type).toBe("nested-same");
    expect(await child.query("result")).toMatchObject({
      parent_run_id: run.id,
      status: "succeeded",
      steps: [{ id: "same/inner" }],
    });

    const chain = await temporal.start(flows.chain, { n: 1 });
    await chain.result();
    const scheduled = (await chain.handle.fetchHistory()).events?.filter(
      (event) => event.activityTaskScheduledEventAttributes,
    );
    expect(
      scheduled?.map((event) => [
        event.activityTaskScheduledEventAttributes?.activityType?.name,
        String(event.userMetadata?.summary?.data),
      ]),
    ).toEqual([["test.probe", '"a"']]);
    expect((await chain.handle.describe()).searchAttributes).toMatchObject({
      PerdureStatus: ["succeeded"],
      PerdureRoot: [chain.id],
    });
  });
});
