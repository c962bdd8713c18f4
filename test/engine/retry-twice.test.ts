// @module-tag temporal
import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { afterAll, describe, expect, test } from "vitest";
import { openStorage } from "../../dist/storage/index.js";
import { putJournal } from "../../dist/storage/journal.js";
import { perdure } from "../cli/perdure.js";
import { gatesOf } from "../client/harness.js";
import { temporalHost } from "../support/hosts.js";
import { until } from "../support/until.js";
import { labelsOf } from "./fixtures/probe.js";
import { broken } from "./fixtures/retry.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/retry.ts`);
const { address, taskQueue, home } = temporal;
const client = createClient({ address, taskQueue, home });
afterAll(() => client.close());

/** Runs a workflow that fails at `step`, which is then mended. The run's id is also the tag of its calls. */
async function failedAt(step: string, workflow = "order") {
  const id = randomUUID();
  broken().add(`${id}:${step}`);
  await client.start(workflow, id, { id });
  expect((await client.result(id)).status).toBe("failed");
  broken().delete(`${id}:${step}`);
  return id;
}

const retried = async (id: string, options = {}) => client.result((await client.retry(id, options)).runId);

const indexed = (id: string) =>
  until(async () => (await client.list({ limit: 1000 })).runs.some(({ run_id }) => run_id === id));

test("a retry that is asked for again makes one run, at the same moment and after it has succeeded", async () => {
  const id = await failedAt("charge");
  const started = await Promise.all([1, 2, 3, 4].map(() => client.retry(id)));
  expect(started.map(({ runId }) => runId)).toEqual(Array(4).fill(`${id}-retry`));
  expect(started.filter(({ created }) => created)).toHaveLength(1);
  await client.result(`${id}-retry`);

  const env = { TEMPORAL_ADDRESS: address, PERDURE_TASK_QUEUE: taskQueue, PERDURE_HOME: home };
  const again = await perdure(["retry", id], { env, cwd: home });
  expect(again).toMatchObject({ code: 0, stdout: `${id}-retry\n`, stderr: expect.stringContaining("Attached") });
  expect(labelsOf(id, "done")).toEqual(["reserve", "charge", "ship"]);
});

describe.concurrent("a retry that is asked for again", () => {
  test("goes on from the latest retry, when that failed or had other options", async () => {
    const id = await failedAt("charge");
    broken().add(`${id}:ship`);
    expect((await retried(id)).status).toBe("failed");
    broken().delete(`${id}:ship`);
    const [second, same] = await Promise.all([retried(id), retried(`${id}-retry`)]);
    expect(second).toMatchObject({ run_id: `${id}-retry-2`, metadata: { retry_of: { run_id: `${id}-retry` } } });
    expect(same.run_id).toBe(second.run_id);
    expect(await retried(id, { maxTotalCostUsd: 1 })).toMatchObject({ run_id: `${id}-retry-3`, status: "succeeded" });
    expect(labelsOf(id, "done")).toEqual(["reserve", "charge", "ship"]);
  });

  test("attaches to an open retry with the same options, and is refused beside one with others", async () => {
    const id = await failedAt("reserve", "gated-order");
    const { runId } = await client.retry(id);
    await gatesOf(client, runId);
    expect(await client.retry(id)).toEqual({ runId, created: false });
    await expect(client.retry(id, { failedItems: true })).rejects.toMatchObject({
      code: "run_open",
      message: expect.stringContaining(`"${runId}"`),
    });
    await client.cancel(runId);
  });

  test("makes a sibling for a new id or a fork, and each of those once", async () => {
    const id = await failedAt("ship");
    await retried(id);
    for (const options of [{ id: randomUUID() }, { from: "charge" }]) {
      const { run_id, metadata } = await retried(id, options);
      expect(metadata.retry_of).toMatchObject({ run_id: id });
      expect(await client.retry(id, options)).toEqual({ runId: run_id, created: false });
    }
    expect(labelsOf(id, "done")).toEqual(["reserve", "charge", "ship", "ship", "charge", "ship"]);
  });

  test("finds a retry that was given an id", async () => {
    const id = await failedAt("charge");
    const { run_id } = await retried(id, { id: randomUUID() });
    await indexed(run_id);
    expect(await client.retry(id)).toEqual({ runId: run_id, created: false });
  });

  test("repeats nothing that the first run finished, after a fork that stopped short of it", async () => {
    const id = await failedAt("ship");
    broken().add(`${id}:reserve`);
    await retried(id, { from: "reserve" });
    broken().delete(`${id}:reserve`);
    expect((await retried(id)).status).toBe("succeeded");
    expect(labelsOf(id, "done").filter((label) => label === "charge")).toHaveLength(1);
  });

  test.for(["-retry", "-retry-0123abcdef"])("finds a retry with no memo whose id ends in %s", async (suffix) => {
    const id = await failedAt("reserve");
    const journal = await putJournal(openStorage({ home }), { v: 1, entries: [], keySeeds: [] });
    const workflowId = id + suffix;
    const args = [id, { retryOf: { runId: id, journal } }];
    await temporal.client.workflow.execute("order", { taskQueue, workflowId, args });
    await indexed(workflowId);
    expect(await client.retry(id)).toEqual({ runId: workflowId, created: false });
  });
});

test("a retry keeps the time at which its run was due, its search attributes and its priority", async () => {
  const [id, name] = [randomUUID(), "RetryCustomer"];
  const { connection, workflow, schedule } = temporal.client;
  await (connection as any).operatorService.addSearchAttributes({
    namespace: "default",
    searchAttributes: { [name]: 2 },
  });
  const key = { name, type: "KEYWORD" } as const;
  const priority = { priorityKey: 2, fairnessKey: "acme" };
  const typedSearchAttributes = [{ key, value: "acme" }];
  broken().add(`${id}:last`);
  const action = { workflowType: "nightly", taskQueue, args: [id], typedSearchAttributes, priority };
  // The server takes a moment to know a new attribute.
  const options = { scheduleId: id, spec: {}, action: { type: "startWorkflow" as const, ...action } };
  const handle = await until(() => schedule.create(options).catch(() => undefined));
  await handle.trigger();
  const due = await until(async () => (await handle.describe()).info.recentActions[0]);
  await handle.delete();
  const first = await client.result(due.action.workflow.workflowId);

  await retried(first.run_id);
  broken().delete(`${id}:last`);
  const { run_id, steps } = await retried(first.run_id);
  expect(steps[0]).toMatchObject({ reused: true, output: first.steps[0]?.output });
  expect(steps[0]?.output).toMatch(/^\d{4}-.*Z$/);
  const described = await workflow.getHandle(run_id).describe();
  expect(described.priority).toMatchObject(priority);
  expect(described.typedSearchAttributes.get(key)).toBe("acme");
});
