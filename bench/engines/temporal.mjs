import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";

export default async function start({ address }) {
  const logging = { filter: { core: "ERROR", other: "ERROR" } };
  Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions: { logging } });
  const connection = await NativeConnection.connect({ address });
  const taskQueue = "hand-written";
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowsPath: fileURLToPath(new URL("../temporal-workflows.ts", import.meta.url)),
    activities: { increment: async (n) => n + 1 },
  });
  void worker.run();
  const client = new Client({ connection });
  return (type, size, dispatch) =>
    client.workflow.execute(type, {
      taskQueue,
      workflowId: randomUUID(),
      args: [size, dispatch === "local"],
      requestEagerStart: true,
    });
}
