import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { NativeConnection } from "@temporalio/worker";
import { createWorker } from "../../dist/worker/index.js";
import { installRuntime } from "../../dist/worker/runtime.js";

/** Runs are started just as the hand-written ones are: by a plain client, eagerly, on the worker's connection. */
export default async function start({ address, home }) {
  installRuntime();
  const connection = await NativeConnection.connect({ address });
  const worker = await createWorker({
    paths: [fileURLToPath(new URL("../workflows.ts", import.meta.url))],
    connection,
    home,
  });
  void worker.run();
  const client = new Client({ connection });
  return async (shape, size, dispatch) => {
    const type = shape === "sequence" ? `sequence-${size}-${dispatch}` : `fanOut-${dispatch}`;
    const options = { taskQueue: worker.taskQueue, workflowId: randomUUID(), args: [size], requestEagerStart: true };
    return (await client.workflow.execute(type, options)).outputs.result;
  };
}
