import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { createClient } from "perdure/client";
import { createWorker } from "perdure/worker";
import { expect } from "vitest";
import { LARGE_REPLIES } from "../../dist/client/connection.js";
import { scratch } from "./scratch.js";

export const longPoll = { timeout: 60_000, interval: 100 };

/** A worker for the fixtures, with Perdure's client and a plain one. */
export async function serve(storage, namespace = "default", sameAs?: object) {
  const address = process.env.TEST_TEMPORAL_ADDRESS;
  const options = {
    connection: { address },
    namespace,
    taskQueue: `storage-${randomUUID()}`,
    home: scratch(),
    ...sameAs,
  };
  const paths = [join(import.meta.dirname, "fixtures", "workflows.ts")];
  const worker = await createWorker({ ...options, paths, config: { storage } });
  const running = worker.run();
  const client = createClient({ ...options, storage });
  const plain = new Client({
    connection: await Connection.connect({ address, channelArgs: LARGE_REPLIES }),
    namespace,
  });
  return {
    options,
    client,
    plain,
    run: async (id, input?, more?) => client.result((await client.start(id, input, more)).runId),
    async park(id, input) {
      const { runId } = await client.start(id, input);
      await expect.poll(async () => (await client.status(runId)).metadata.pending?.length, longPoll).toBe(1);
      return runId;
    },
    async approve(runId) {
      await client.approve(runId, { step: "gate", approved: true });
      return client.result(runId);
    },
    async stop() {
      worker.shutdown();
      await Promise.all([running, client.close(), plain.connection.close()]);
    },
  };
}
