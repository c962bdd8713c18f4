import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { afterAll, beforeAll } from "vitest";
import { makeCurrent } from "../../dist/worker/deploys/deploy.js";
import { Deployment } from "../../dist/worker/deploys/deployment.js";
import { temporalRun } from "../support/hosts.js";
import { until } from "../support/until.js";
import { project, client as temporal } from "../worker/projects.js";

/** An open run keeps its version served, so that no test waits for the worker to load that again. */
const anchor = 'export default { id: "anchor", steps: [{ kind: "approval", id: "gate", prompt: "Stay?" }] };';

/** Deploys `source(false)` and then `source(true)`. A worker in this process serves both while the file's tests run. */
export function twoVersions(source: (fixed: boolean) => string, config = {}) {
  const app = project();
  const { taskQueue, home, connection } = app.options;
  const client = createClient({ ...connection, taskQueue, home });
  const deployment = new Deployment(temporal.workflowService, "default", taskQueue);
  const versions = { old: "", fixed: "" };
  afterAll(() => client.close());

  const parkAnchor = async () => temporalRun(await app.start("anchor")).gates("gate");
  beforeAll(async () => {
    app.write({ "flow.ts": source(false), "anchor.ts": anchor });
    const before = await createWorker({ ...app.options, config });
    await before.runUntil(parkAnchor);
    app.write({ "flow.ts": source(true) });
    const worker = await createWorker({ ...app.options, config });
    Object.assign(versions, { old: before.version.buildId, fixed: worker.version.buildId });
    const running = worker.run();
    await parkAnchor();
    return async () => {
      worker.shutdown();
      await running;
    };
  });

  /** Starts a run on the old code, as if before the deploy. Tests run side by side, so the current version stays. */
  async function startOld(type: string, input: unknown = null, options: object = {}) {
    const pinnedTo = { deploymentName: deployment.name, buildId: versions.old };
    const workflowId = `${type}-${randomUUID()}`;
    const args = [input, options];
    const handle = await temporal.workflow.start(type, {
      taskQueue,
      workflowId,
      args,
      versioningOverride: { pinnedTo },
    });
    await until(async () => (await handle.describe()).raw.workflowExecutionInfo?.versioningInfo?.deploymentVersion);
    await temporal.workflowService.updateWorkflowExecutionOptions({
      namespace: "default",
      workflowExecution: { workflowId },
      workflowExecutionOptions: {},
      updateMask: { paths: ["versioning_override"] },
    });
    return {
      ...temporalRun(handle),
      status: () => client.status(workflowId),
      result: () => client.result<any>(workflowId),
    };
  }

  return { app, client, temporal, versions, startOld, use: (version: string) => makeCurrent(deployment, version) };
}

/** Source that exports each workflow of `workflows(fixed)`, from this folder's file of that name. */
export const exporting = (ids: string[]) => (fixed: boolean) =>
  [
    `import { workflows } from ${JSON.stringify(`${import.meta.dirname}/workflows.ts`)};`,
    `const all = workflows(${fixed});`,
    ...ids.map((id, n) => `export const w${n} = all.find(({ id }) => id === ${JSON.stringify(id)});`),
  ].join("\n");
