import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection } from "@temporalio/client";
import { LARGE_REPLIES } from "../client/connection.js";
import { type Client, createClient } from "../client/index.js";
import { openStorage } from "../storage/index.js";
import type { Config } from "../worker/config.js";
import { createWorker } from "../worker/create-worker.js";
import { startDevServer } from "../worker/embedded/dev-server.js";
import { recordHistories } from "./record-histories.js";

export interface TestServerOptions {
  /** Files and folders whose workflows and drivers to serve. */
  paths: readonly string[];
  /** In place of `perdure.config.ts`, which is not read. Storage is always a scratch folder. */
  config?: Omit<Config, "storage">;
  /** Whether to serve Temporal's Web UI. */
  ui?: boolean;
}

export interface TestServer {
  client: Client;
  address: string;
  taskQueue: string;
  uiUrl?: string;
  /** Writes the histories of a run and of all its children to a folder, for `checkReplay`. Returns the files. */
  record(runId: string, folder: string): Promise<string[]>;
  /** Stops the worker and the server, and deletes all that they stored. */
  stop(): Promise<void>;
}

export async function startTestServer({ paths, config, ui }: TestServerOptions): Promise<TestServer> {
  const cleanups: (() => unknown)[] = [];
  async function stop(): Promise<void> {
    const cleanup = cleanups.pop();
    if (cleanup === undefined) return;
    try {
      await cleanup();
    } finally {
      await stop();
    }
  }

  try {
    const home = await mkdtemp(join(tmpdir(), "perdure-test-"));
    cleanups.push(() => rm(home, { recursive: true, force: true }));
    const server = await startDevServer({ ui });
    cleanups.push(server.stop);

    const { address, uiUrl } = server;
    const storageConfig = { dir: join(home, "storage") };
    const settings = { home, namespace: "default", taskQueue: `test-${randomUUID()}` };
    const worker = await createWorker({
      schedules: false,
      ...settings,
      paths,
      connection: { address },
      config: { ...config, storage: storageConfig },
      shutdownGraceTime: 0,
    });
    const running = worker.run();
    // `stop` reports a worker that has failed.
    running.catch(() => undefined);
    cleanups.push(() => {
      worker.shutdown();
      return running;
    });

    const connection = Connection.lazy({ address, channelArgs: LARGE_REPLIES });
    cleanups.push(() => connection.close());
    const client = createClient({ ...settings, connection, storage: storageConfig, codecs: config?.codecs });
    cleanups.push(client.close);

    const source = {
      connection,
      namespace: settings.namespace,
      storage: openStorage({ home, storage: storageConfig }),
    };
    const record = (runId: string, folder: string): Promise<string[]> => recordHistories(source, runId, folder);
    return { client, address, taskQueue: settings.taskQueue, uiUrl, record, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
