// @module-tag temporal
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/sdk/types.js";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { CLAUDE, useEndpoint } from "../agents/endpoint.js";
import { temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { connect } from "./connect.js";

const model = await useEndpoint();
const { address, taskQueue, home } = temporalServer();
const project = {
  cwd: tmpdir(),
  env: { TEMPORAL_ADDRESS: address, PERDURE_TASK_QUEUE: taskQueue, PERDURE_HOME: home },
};
const { client, call, wait, noise } = await connect([join(import.meta.dirname, "workflows.ts")], project);
afterAll(() => client.close());

const stage = (label: string, fields: object = {}) => ({
  steps: [{ label, adapter: CLAUDE, prompt: label, ...fields }],
});
const start = (fields: object) => call("workflow_start", { workflowId: randomUUID(), stages: [stage("a")], ...fields });
const gated = () => call("workflow_run", { workflowId: "gated", waitSeconds: 50 });

test("the tools are the seven, and stdout holds nothing but the protocol", async () => {
  const names = (await client.listTools()).tools.map(({ name }) => name.replace("workflow_", ""));
  expect(names).toEqual(["start", "run", "status", "list", "cancel", "resume", "retry"]);
  expect((await call("workflow_list")).workflows.toSorted()).toEqual(["dated", "due-date", "gated", "long"]);
  expect(noise).toEqual([]);
});

test("every argument is listed with its types", async () => {
  const listed = (await client.listTools()).tools.flatMap(({ inputSchema }) =>
    Object.entries(inputSchema.properties ?? {}),
  );
  expect(listed.filter(([, schema]) => !("type" in schema || "anyOf" in schema))).toEqual([]);
});

test("a wrong argument is named", async () => {
  const refusals: [Promise<any>, RegExp][] = [
    [start({ maxCost: 1 }), /"maxCost".*maxTotalCostUsd/],
    [start({ stages: Array.from({ length: 21 }, (_, n) => stage(`s${n}`)) }), /20.*stages/],
    [start({ stages: [stage("a", { prompt: 5 })] }), /stages\[0\].steps\[0\].prompt/],
    [start({ stages: [stage("a", { sessionRef: "b" })] }), /stages\[0\].steps\[0\].sessionRef/],
    [start({ stages: [stage("a", { outputSchema: { type: "strnig" } })] }), /outputSchema.*type/],
    [call("workflow_run", { workflowId: "gatd" }), /"gatd".*gated, long/],
    [call("workflow_status", { runId: "no' OR 1=1" }), /no run "no' OR 1=1"/],
    [call("workflow_list", { cursor: "x" }), /cursor/],
  ];
  for (const [reply, pattern] of refusals) expect((await reply).refused).toMatch(pattern);
});

test("an agent cannot pass a gate, by workflow_resume or otherwise", async () => {
  const { runId, ...parked } = await gated();
  expect(parked).toMatchObject({ status: "approval_required", gates: [{ step: "sign-off", prompt: "Ship it?" }] });
  expect(parked.next).toContain(`approve ${runId} --step sign-off`);
  expect((await call("workflow_approve", { runId, approved: true })).refused).toMatch(/not found/);
  const event = { runId, event: "approve", payload: { approved: true } };
  expect((await call("workflow_resume", { ...event, step: "sign-off" })).refused).toMatch(/waits for a decision/);
  expect((await call("workflow_resume", { ...event, kind: "approval" })).refused).toMatch(/Unknown field "kind"/);
  expect((await call("workflow_resume", event)).outcome).not.toBe("taken");
  expect((await call("workflow_retry", { runId })).refused).toMatch(/open/);
  expect((await wait(runId)).status).toBe("approval_required");

  expect((await call("workflow_cancel", { runId })).status).toBe("cancelling");
  await until(async () => (await wait(runId)).status === "cancelled");
});

test("with the flag it can, and a server with no paths takes no workflow from another's worker", async () => {
  const allowed = await connect(["--allow-approve"], project);
  onTestFinished(() => allowed.client.close());
  const { runId } = await allowed.call("workflow_run", { workflowId: "gated", waitSeconds: 50 });
  expect((await allowed.call("workflow_approve", { runId, approved: true })).outcome).toBe("taken");
  expect((await wait(runId)).gates).toMatchObject([{ step: "wait", on: ["paid"] }]);
  expect((await call("workflow_resume", { runId, event: "paid", payload: 12 })).outcome).toBe("taken");
  expect((await wait(runId)).result).toMatchObject({ "sign-off": { approved: true, who: "mcp" }, wait: 12 });

  // Without the flag, a fork must not spend that one decision a second time.
  expect((await call("workflow_retry", { runId, from: "wait" })).refused).toMatch(/approved once, at "sign-off"/);
  const asksAgain = await call("workflow_retry", { runId, from: "sign-off" });
  expect((await wait(asksAgain.runId)).status).toBe("approval_required");
  const fork = await allowed.call("workflow_retry", { runId, from: "wait" });
  expect((await wait(fork.runId)).gates).toMatchObject([{ step: "wait" }]);
});

test("a failed run is retried from where it failed, and both are listed page by page", async () => {
  model.play(["first", { status: 400, text: "bad day" }, "second"]);
  const { runId } = await start({ stages: [stage("a"), stage("b")] });
  expect(await wait(runId)).toMatchObject({ status: "failed", error: { message: expect.stringContaining("bad day") } });
  const again = await call("workflow_retry", { runId });
  expect(await wait(again.runId, { stepOutputs: true })).toMatchObject({ result: { b: "second" } });
  expect(await call("workflow_retry", { runId })).toMatchObject({ runId: again.runId, status: "succeeded" });
  expect(model.requests).toHaveLength(3);

  const listed = async () => {
    const ids: string[] = [];
    let cursor: string | undefined;
    do {
      const page = await call("workflow_list", { workflowId: "stages", limit: 1, cursor });
      ids.push(...page.runs.map((run: any) => run.runId));
      cursor = page.cursor;
    } while (cursor !== undefined);
    return ids;
  };
  await until(listed, (ids) => String(ids) === String([again.runId, runId]), 20_000);
});

test("maxTotalCostUsd stops a run before it spends, and a runId starts it once", async () => {
  model.play(["never"]);
  const runId = randomUUID();
  await start({ runId, maxTotalCostUsd: 0 });
  expect((await wait(runId)).status).toBe("budget_exceeded");
  expect(await start({ runId })).toMatchObject({ runId, status: "budget_exceeded" });
  expect(model.requests).toEqual([]);
});

test("a long result comes in parts", async () => {
  const first = await call("workflow_run", { workflowId: "long", input: 15_000, waitSeconds: 50 });
  const rest = await wait(first.runId, { resultOffset: first.resultOffset });
  expect(JSON.parse(first.resultPart + rest.resultPart)).toBe("ab".repeat(15_000));
  expect(rest.resultOffset).toBeUndefined();
});

test("a workflow's input schema is listed, and JSON that fits it starts a run", async () => {
  expect((await call("workflow_list")).inputSchemas).toEqual({
    dated: { type: "object", properties: { day: { type: "string", format: "date-time" } }, required: ["day"] },
  });
  const run = (day: string) => call("workflow_run", { workflowId: "dated", input: { day }, waitSeconds: 50 });
  expect((await run("2030-05-06T09:30:00Z")).result).toBe(2030);
  expect((await run("soon")).refused).toMatch(/input\.day: expected an ISO 8601 date/);
});

test("a gate's value is shown in wire form, and an edit or a payload may be sent so", async () => {
  const allowed = await connect(["--allow-approve"], project);
  onTestFinished(() => allowed.client.close());
  const { runId, gates } = await call("workflow_run", { workflowId: "due-date", waitSeconds: 50 });
  const value = { ...gates[0].value, value: "2030-05-06T09:30:00.000Z" };
  expect((await allowed.call("workflow_approve", { runId, approved: true, value })).outcome).toBe("taken");
  await wait(runId);
  const payload = { $perdure: "Set", value: [{ $perdure: "BigInt", value: "9007199254740993" }] };
  expect((await call("workflow_resume", { runId, event: "paid", payload })).outcome).toBe("taken");
  expect((await wait(runId)).result).toMatchObject({ agree: { value }, wait: payload });
});

test("the manual names the revisions of MCP that are spoken", () => {
  const manual = readFileSync(new URL("../../docs/mcp.md", import.meta.url), "utf8");
  expect(manual.match(/\b20\d\d-\d\d-\d\d\b/g)).toEqual(SUPPORTED_PROTOCOL_VERSIONS);
});
