// @module-tag temporal
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime } from "@temporalio/worker";
import { expect, test } from "vitest";
import { workerThatRefuses } from "../../dist/internals/temporal-activations.js";
import { temporalServer } from "../support/hosts.js";

Runtime.install({ logger: new DefaultLogger("ERROR") });
const { address, taskQueue, client } = temporalServer();

test("a plain workflow's signals are judged before it sees them, and a replay follows the record, not the judge", async () => {
  const workflowsPath = join(import.meta.dirname, "signalled-workflows.ts");
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
  const connection = await NativeConnection.connect({ address });
  const Strict = workerThatRefuses(async ({ name }) =>
    name === "bad" || name.startsWith("perdure.") ? "no" : undefined,
  );
  const worker = await Strict.create({ connection, taskQueue, workflowBundle });
  const run = await client.workflow.start("signalled", { taskQueue, workflowId: randomUUID() });
  await run.signal("bad");
  await run.signal("good");
  // The last is from a workflow, as Perdure's own messages are, so it is not judged.
  expect(await worker.runUntil(run.result())).toEqual([expect.stringContaining('"bad": no'), "good", "perdure.own"]);
  await connection.close();

  const history = await run.fetchHistory();
  await workerThatRefuses(async () => undefined).runReplayHistory({ workflowBundle }, history, run.workflowId);
});
