import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { createWorker, type WorkerOptions } from "perdure/worker";
import { afterAll } from "vitest";
import { useQueue } from "../client/harness.js";

export const linesIn = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);

/** A task queue with Perdure's client and a plain one. `serve` starts a worker, and gives the function that stops it. */
export function useOperations(name: string, namespace = "default") {
  const stops = new Set<() => Promise<void>>();
  const queue = useQueue(name, namespace);
  const { address, taskQueue, home } = queue;
  const connection = Connection.lazy({ address });
  afterAll(async () => {
    await Promise.all([...stops].map((stop) => stop()));
    await connection.close();
  });

  async function serve(options: Partial<WorkerOptions> = {}) {
    const paths = [join(import.meta.dirname, "workflows.ts")];
    const worker = await createWorker({ paths, connection: { address }, namespace, taskQueue, home, ...options });
    const running = worker.run();
    const stop = async () => {
      stops.delete(stop);
      worker.shutdown();
      await running;
    };
    stops.add(stop);
    return stop;
  }
  const idsOf = async (filter: object) => (await queue.client.list(filter)).runs.map(({ run_id }) => run_id).sort();
  return { ...queue, serve, idsOf, plain: new Client({ connection, namespace }) };
}
