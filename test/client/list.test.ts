// @module-tag temporal
import { beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../server/processes.js";
import { gatesOf, useQueue } from "./harness.js";
import { oddlyNamed } from "./workflows.js";

describe.each([
  ["with", "default", "list"],
  ["without", `bare-${Date.now()}`, "list's"],
])("on a namespace %s the search attributes", (_, namespace, queueName) => {
  const { client, startWorker, temporal } = useQueue(queueName, namespace);
  const start = async (workflow: string, input: unknown = {}) => (await client.start(workflow, input)).runId;
  const idsOf = async (options = {}) => (await client.list(options)).runs.map(({ run_id }) => run_id);
  const runs: Record<string, string> = {};
  let oddRun: string;

  beforeAll(async () => {
    if (namespace !== "default") {
      await temporal("operator", "namespace", "create");
      await eventually(() => client.list());
    }
    await startWorker();
    runs.approval_required = await start("reviews", { count: 4 });
    runs.running = await start("order");
    runs.succeeded = oddRun = await start(oddlyNamed.id);
    runs.failed = await start("job", { fail: "no luck" });
    runs.interrupted = await start("release");
    runs.cancelled = await start("release");
    await gatesOf(client, runs.approval_required, 4);
    await gatesOf(client, runs.interrupted);
    await temporal("workflow", "terminate", "--workflow-id", runs.interrupted);
    await client.cancel(runs.cancelled);
  });

  test("it lists each root with its status, and no child", async () => {
    await eventually(async () => {
      const listed = (await client.list()).runs.map(({ status, run_id }) => [status, run_id]);
      expect(listed.sort()).toEqual(Object.entries(runs).sort());
    });
  });

  test("it filters by status, so that a terminated run no longer awaits approval", async () => {
    for (const [status, runId] of Object.entries(runs)) {
      await eventually(async () => expect(await idsOf({ status })).toEqual([runId]));
    }
    expect(await idsOf({ status: "stalled" })).toEqual([]);
    await expect(idsOf({ status: "done" })).rejects.toThrow("running, approval_required");
  });

  test("a workflow's id is text, whatever it holds", async () => {
    expect(await idsOf({ workflow: oddlyNamed.id })).toEqual([oddRun]);
    expect(await idsOf({ workflow: "x' OR WorkflowType != 'x" })).toEqual([]);
    expect(await idsOf({ workflow: "job" })).toEqual([runs.failed]);
    expect(await idsOf({ workflow: "x\\" })).toEqual([]);
  });

  test("its pages give each run once", async () => {
    const first = await client.list({ limit: 4 });
    const second = await client.list({ limit: 4, cursor: first.cursor });
    expect([first.runs.length, second.runs.length, second.cursor]).toEqual([4, 2, undefined]);
    expect([...first.runs, ...second.runs].map(({ run_id }) => run_id)).toEqual(await idsOf());
    await expect(client.list({ cursor: "nonsense" })).rejects.toMatchObject({ code: "input_invalid" });
  });
});
