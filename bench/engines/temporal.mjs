import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";

export default async function start({ address, pinned = false }) {
  const logging = { filter: { core: "ERROR", other: "ERROR" } };
  Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions: { logging } });
  const connection = await NativeConnection.connect({ address });
  const taskQueue = pinned ? "hand-written-pinned" : "hand-written";
  const version = { deploymentName: taskQueue, buildId: "1" };
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowsPath: fileURLToPath(new URL("../temporal-workflows.ts", import.meta.url)),
    activities: { increment: async (n) => n + 1 },
    workerDeploymentOptions: pinned
      ? { useWorkerVersioning: true, defaultVersioningBehavior: "PINNED", version }
      : undefined,
  });
  void worker.run();
  const client = new Client({ connection });
  if (pinned)
    await connection.workflowService.setWorkerDeploymentCurrentVersion({
      namespace: "default",
      ...version,
      allowNoPollers: true,
    });
  return (type, size, dispatch, parts = []) =>
    client.workflow.execute(type, {
      taskQueue,
      workflowId: randomUUID(),
      args: [size, dispatch === "local", parts],
      requestEagerStart: true,
    });
}
