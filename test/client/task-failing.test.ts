// @module-tag temporal
import { randomBytes } from "node:crypto";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { expect, onTestFinished, test, vi } from "vitest";
import { until } from "../support/until.js";
import { address, project, client as temporal } from "../worker/projects.js";
import { gatesOf } from "./harness.js";

/** Once its sleep is taken out, `changing` no longer replays. */
const flows = (sleep: string) => ({
  "flows.ts": `const gate = { kind: "approval", id: "gate", prompt: "Go?" };
    export const steady = { id: "steady", steps: [gate] };
    export const changing = { id: "changing", steps: [${sleep} gate] };
    export const parent = { id: "parent", steps: [{ kind: "subworkflow", id: "inner", workflow: changing }] };`,
});

function clientOf({ options: { taskQueue, home } }: ReturnType<typeof project>) {
  const client = createClient({ address, taskQueue, home });
  onTestFinished(() => client.close());
  return client;
}

test("runs whose code no longer replays are task_failing, with the cause, in status and in list", async () => {
  // With a key, a failure's message may be encrypted in history.
  const keys = `k1:${randomBytes(32).toString("base64")}`;
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", keys);
  onTestFinished(() => void vi.unstubAllEnvs());
  const app = project(flows('{ kind: "sleep", id: "nap", durationMs: 1 },'));
  const client = clientOf(app);
  const serve = async (work: () => Promise<unknown>) =>
    (await createWorker({ ...app.options, versioning: false })).runUntil(work);
  const started = ["steady", "changing", "changing", "parent"].map(async (id) => (await client.start(id)).runId);
  const [steady, woken, parked, parent] = await Promise.all(started);
  await serve(() => Promise.all([steady, woken, parked, parent].map((runId) => gatesOf(client, runId))));

  app.write(flows(""));
  await serve(async () => {
    for (const runId of [woken, parent]) await temporal.workflow.getHandle(runId).signal("approve", { approved: true });
    const failing = { [woken]: woken, [parked]: parked, [parent]: `${parent}/inner` };
    const failureOf = (runId: string) => ({
      run_id: failing[runId],
      message: expect.stringMatching(/nondeterminism/i),
    });
    const stalled = { status: "stalled", status_detail: "task_failing" };
    for (const runId of Object.keys(failing)) {
      const envelope = await until(
        () => client.status(runId),
        ({ status_detail }) => status_detail === "task_failing",
      );
      expect(envelope).toMatchObject({ ...stalled, metadata: { task_failure: failureOf(runId) } });
    }
    expect((await client.status(parent)).steps).toMatchObject([{ id: "inner" }]);
    expect((await client.status(steady)).status).toBe("approval_required");

    const { runs } = await until(
      () => client.list({ status: "stalled" }),
      ({ runs }) => runs.length === 3,
    );
    for (const run of runs) expect(run).toMatchObject({ ...stalled, task_failure: failureOf(run.run_id) });
    const [shown, listed] = await Promise.all([app.perdure("status", woken), app.perdure("list")]);
    expect(shown.stdout).toMatch(/task_failing.*nondeterminism/is);
    expect(listed.stdout.match(/task_failing/g)?.length).toBeGreaterThanOrEqual(2);
    expect(listed.stderr).toMatch(/nondeterminism/i);
    for (const runId of [woken, parent]) await temporal.workflow.getHandle(runId).terminate();
  });
});

test("a task that has timed out once is no failure, and one that has timed out twice is", async () => {
  const app = project();
  const client = clientOf(app);
  const { taskQueue } = app.options;
  const run = await temporal.workflow.start("any", { taskQueue, workflowId: taskQueue, workflowTaskTimeout: "1s" });
  onTestFinished(async () => void (await run.terminate()));
  const takeAndDrop = async (next: number) => {
    const request = { namespace: "default", taskQueue: { name: taskQueue } };
    await temporal.withDeadline(Date.now() + 60_000, () => temporal.workflowService.pollWorkflowTaskQueue(request));
    await until(async () => (await run.describe()).raw.pendingWorkflowTask?.attempt === next);
  };

  await takeAndDrop(2);
  expect((await client.status(taskQueue)).status_detail).toBe("no_worker");
  await takeAndDrop(3);
  const task_failure = { run_id: taskQueue, message: expect.stringContaining("times out") };
  expect(await client.status(taskQueue)).toMatchObject({ status_detail: "task_failing", metadata: { task_failure } });
  const { runs } = await until(
    () => client.list({ status: "stalled" }),
    ({ runs }) => runs.length,
  );
  expect(runs).toMatchObject([{ status_detail: "task_failing", task_failure }]);
});
