// @module-tag temporal
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import proto from "@temporalio/proto";
import fc from "fast-check";
import { createClient } from "perdure/client";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { useEndpoint } from "../agents/endpoint.js";
import { newKey } from "../storage/scratch.js";
import { temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { awkward, illFormedIn, PIECES } from "./awkward.js";
import { build, NAMES, TEXTS, type Texts } from "./fixtures/everywhere.js";

const SEED = Number(process.env.SEED ?? 11);
const fields = (keys: readonly string[], most: number) => Object.fromEntries(keys.map((key) => [key, awkward(most)]));
// A workflow's id and a run's id may have 255 bytes.
const texts = fc.record({
  ...fields(NAMES, 2_000),
  ...fields(TEXTS, 40_000),
  workflow: awkward(60),
  runId: awkward(60),
});
const all = (text: string) => Object.fromEntries([...NAMES, ...TEXTS, "runId"].map((key) => [key, text]));
// The worker's bundle holds each workflow, so the cases are drawn beforehand.
const cases = [
  ...fc.sample(texts, { seed: SEED, numRuns: 6 }),
  all("\ud83c"),
  all("cut \ud83c"),
  all("\0"),
  { ...all('"'.repeat(200)), runId: "" },
] as (Texts & { runId: string })[];

// Encryption makes a summary longer, and Temporal refuses one that is too long.
const keys = newKey("a-key-with-the-longest-name-----");
vi.stubEnv("PERDURE_ENCRYPTION_KEYS", keys);
const model = await useEndpoint();
const server = temporalServer();
const taskQueue = `${server.taskQueue}${PIECES.join("")}`;
const client = createClient({ address: server.address, taskQueue, home: server.home });
afterAll(() => client.close());

let worker: Awaited<ReturnType<typeof startWorkerProcess>>;
beforeAll(async () => {
  const file = join(server.home, "cases.ts");
  const source = cases.map(
    (t, n) => `export const { workflow: w${n}, driver: d${n} } = build(${n}, ${JSON.stringify(t)}, taskQueue);`,
  );
  const fixture = JSON.stringify(join(import.meta.dirname, "fixtures/everywhere.ts"));
  const head = [`import { build } from ${fixture};`, `const taskQueue = ${JSON.stringify(taskQueue)};`];
  writeFileSync(file, [...head, ...source].join("\n"));
  worker = await startWorkerProcess({ ...server, taskQueue }, file, { env: { PERDURE_ENCRYPTION_KEYS: keys } });
  model.play(({ system, messages, tools }) => {
    const t = cases[Number.parseInt(system, 10)];
    const usage = { output: 1 };
    if (messages.length > 1) return { text: `Said ${t.reply}`, usage };
    const input = { [t.key]: t.value };
    const toolCalls = [
      { name: tools[0], input },
      { name: t.tool, input },
      { name: tools[0], input: { input: t.value } },
    ];
    return { text: t.reply, toolCalls, usage };
  });
  return () => worker.kill();
});

const {
  WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND: UNHANDLED_COMMAND,
  WORKFLOW_TASK_FAILED_CAUSE_FORCE_CLOSE_COMMAND: FORCE_CLOSE_COMMAND,
} = proto.temporal.api.enums.v1.WorkflowTaskFailedCause;

/** Why workflow tasks have failed, in a workflow and in all below it. */
async function taskFailures(workflowId: string): Promise<unknown[]> {
  const events = (await server.client.workflow.getHandle(workflowId).fetchHistory()).events ?? [];
  const children = events.flatMap(
    (event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId ?? [],
  );
  const own = events.flatMap((event) => event.workflowTaskFailedEventAttributes ?? []);
  // Temporal itself fails a task that closes a workflow while a signal is on its way, or whose workflow it terminates.
  return [
    ...own.filter(({ cause }) => cause !== UNHANDLED_COMMAND && cause !== FORCE_CLOSE_COMMAND),
    ...(await Promise.all(children.map(taskFailures))).flat(),
  ];
}

test.concurrent.for(cases.map((t, n) => ({ t, n })))(
  "case $n ends as it was written to, with its values unchanged",
  async ({ t, n }) => {
    const { workflow, ending } = build(n, t, taskQueue);
    const input = { [t.key]: t.value };
    const options = { id: `${randomUUID()}${t.runId}`, cacheKey: t.cacheKey, maxTotalCostUsd: 100 };
    const { runId } = await client.start(workflow.id, input, options);
    expect(await client.start(workflow.id, input, options)).toEqual({ runId, created: false });
    const gates = (count: number) =>
      until(async () => {
        expect(await taskFailures(runId)).toEqual([]);
        const { error, metadata } = await client.status(runId);
        expect(error).toEqual({});
        return metadata.pending?.length === count && metadata.parked && metadata.pending;
      });

    const { step } = (await gates(2)).find(({ kind }) => kind === "approval");
    expect(await client.approve(runId, { approved: true, step, who: `not ${t.who}` })).toMatchObject({
      outcome: "refused",
    });
    expect(await client.approve(runId, { approved: true, step, who: t.who, note: t.note })).toMatchObject({
      outcome: "taken",
    });
    await server.client.workflow.getHandle(runId).signal(`x${t.event.slice(0, 100)}`, t.value);
    await client.resume(runId, { event: t.event, key: t.eventKey, id: t.eventId, payload: input });
    if (ending === "cancelled") {
      await until(async () => (await client.status(runId)).steps.at(-1)?.type === "approval");
      await client.cancel(runId, { reason: t.reason });
    }

    const envelope = await client.result<any>(runId);
    const { status, error, outputs, logs, cancellation, metadata } = envelope;
    expect(await taskFailures(runId)).toEqual([]);
    expect(envelope.run_id).toBe(runId);
    expect(status, error.message).toBe(
      ending === "succeeds" ? "succeeded" : ending === "cancelled" ? ending : "failed",
    );
    if (ending === "succeeds") {
      const answers = [{ approved: true, who: t.who, note: t.note }, input];
      expect(outputs.result).toEqual({ echoed: input, answers, said: `Said ${t.reply}` });
    } else expect(metadata.compensation).toMatchObject({ undone: ["booked"], failed: [] });
    if (status === "failed") {
      expect(error.data?.step).toBe(`f${t.failing}`.replaceAll("/", "%2F"));
      const code = { "tool crash": "tool_failed", selector: "step_failed" }[ending] ?? t.code;
      expect(error.code?.slice(0, 900)).toBe(code.slice(0, 900));
      expect(error.message).toContain(
        t.message
          .toWellFormed()
          .slice(0, 50)
          .replace(/[\ud800-\udbff]$/, ""),
      );
    }
    expect(
      illFormedIn([
        error.message,
        logs.map(({ message }) => message),
        cancellation,
        envelope.child_run_refs.map(({ id }) => id),
      ]),
    ).toEqual([]);
    const requests = model.requests.filter(({ system }) => Number.parseInt(system, 10) === n);
    expect([requests.length, illFormedIn(requests.map(({ body }) => body))]).toEqual([2, []]);

    const events = [];
    for await (const { type } of client.stream(runId)) events.push(type);
    expect(events.at(-1)).toBe("run_ended");
    await until(async () => (await client.list({ workflow: workflow.id })).runs.some((run) => run.run_id === runId));
  },
);

test("a schedule with an awkward id starts its workflow with its input unchanged", async () => {
  const [t] = cases;
  const id = `${randomUUID()}${PIECES.toReversed().join("")}`;
  const input = { [id]: PIECES };
  await client.schedules.create({ id, workflow: `0${t.workflow}`, cron: "0 0 1 1 *", input, paused: true });
  await server.client.schedule.getHandle(id).trigger();
  const { info } = await until(
    () => server.client.schedule.getHandle(id).describe(),
    ({ info }) => info.recentActions.length,
  );
  const runId = info.recentActions[0].action.workflow.workflowId;
  const { steps } = await until(
    () => client.status(runId),
    ({ metadata }) => metadata.parked,
  );
  expect(steps[0]?.output).toEqual(input);
  await client.cancel(runId);
  expect((await client.result(runId)).status).toBe("cancelled");
  await client.schedules.delete(id);
});
