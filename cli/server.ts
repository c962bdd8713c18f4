import type { ClientConnectConfig } from "@temporalio/envconfig";
import { type ProjectSettings, readConnectConfig, readSettings } from "../client/find-server.js";
import type { ProjectWorker } from "../worker/create-worker.js";
import { acquireEmbeddedServer } from "../worker/embedded/index.js";
import type { WorkerOptions } from "../worker/options.js";
import { UsageError } from "./exit.js";
import { note } from "./print.js";

export interface AcquiredServer extends ProjectSettings {
  address: string;
  namespace: string;
  /** For `Connection.connect` and `NativeConnection.connect` alike. */
  connection: ClientConnectConfig["connectionOptions"];
  /** Known for the embedded server only. */
  uiUrl?: string;
  release(): Promise<void>;
}

/** The server that Temporal's own settings name, or else the embedded one, started if need be. */
export async function acquireServer(): Promise<AcquiredServer> {
  const settings = readSettings();
  const { connectionOptions: connection, namespace: configured } = readConnectConfig();
  const namespace = configured || "default";
  if (connection.address) {
    return { ...settings, address: connection.address, namespace, connection, release: async () => {} };
  }
  // A namespace or an API key is meant for another server, so a forgotten address must not start a run locally.
  if (namespace !== "default" || connection.apiKey) {
    const setting = namespace === "default" ? "An API key" : `The namespace ${JSON.stringify(namespace)}`;
    throw new UsageError(
      `${setting} is set, but no address. Set TEMPORAL_ADDRESS, or unset it for the embedded server.`,
    );
  }
  const { address, uiUrl, release } = await acquireEmbeddedServer({ home: settings.home, onProgress: note });
  return { ...settings, address, namespace, connection: { address }, uiUrl, release };
}

export async function withServer<T>(use: (server: AcquiredServer) => Promise<T>): Promise<T> {
  const server = await acquireServer();
  try {
    return await use(server);
  } finally {
    await server.release();
  }
}

/** Creates a worker on the server's task queue. The worker's code is loaded only now, since that takes long. */
export async function createWorkerOn(server: AcquiredServer, options: WorkerOptions): Promise<ProjectWorker> {
  const { createWorker } = await import("../worker/create-worker.js");
  const { connection, namespace, taskQueue, home } = server;
  return createWorker({ ...options, connection, namespace, taskQueue, home, catchStrayErrors: true });
}
