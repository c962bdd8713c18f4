import type { ClientConnectConfig } from "@temporalio/envconfig";
import { type ProjectSettings, readConnectConfig, readSettings } from "../client/find-server.js";
import { acquireEmbeddedServer } from "../worker/embedded/index.js";
import { UsageError } from "./exit.js";
import { note } from "./print.js";

export interface AcquiredServer extends ProjectSettings {
  address: string;
  namespace: string;
  /** For `Connection.connect` and `NativeConnection.connect` alike. */
  connectionOptions: ClientConnectConfig["connectionOptions"];
  /** Known for the embedded server only. */
  uiUrl?: string;
  release(): Promise<void>;
}

/** The server that Temporal's own settings name, or else the embedded one, started if need be. */
export async function acquireServer(): Promise<AcquiredServer> {
  const settings = readSettings();
  const { connectionOptions, namespace: configured } = readConnectConfig();
  const namespace = configured || "default";
  if (connectionOptions.address) {
    return { ...settings, address: connectionOptions.address, namespace, connectionOptions, release: async () => {} };
  }
  // Such settings are meant for another server, and a run must not land on this machine by an oversight.
  if (namespace !== "default" || connectionOptions.apiKey) {
    const setting = namespace === "default" ? "An API key" : `The namespace ${JSON.stringify(namespace)}`;
    throw new UsageError(
      `${setting} is set, but no address. Set TEMPORAL_ADDRESS, or unset it for the embedded server.`,
    );
  }
  const { address, uiUrl, release } = await acquireEmbeddedServer({ home: settings.home, onProgress: note });
  return { ...settings, address, namespace, connectionOptions: { address }, uiUrl, release };
}

export async function withServer<T>(use: (server: AcquiredServer) => Promise<T>): Promise<T> {
  const server = await acquireServer();
  try {
    return await use(server);
  } finally {
    await server.release();
  }
}

/** A run's page in the Web UI, where we know of one. */
export function runUrl({ uiUrl, namespace }: AcquiredServer, runId: string): string | undefined {
  return uiUrl && `${uiUrl}/namespaces/${namespace}/workflows/${encodeURIComponent(runId)}`;
}
