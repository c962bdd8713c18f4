import { type ClientConnectConfig, loadClientConnectConfig } from "@temporalio/envconfig";
import { messageOf } from "../contracts/errors.js";
import { UsageError } from "./exit.js";
import { readSettings, type Settings } from "./settings.js";

export interface Server extends Settings {
  address: string;
  namespace: string;
  /** For `Connection.connect` and `NativeConnection.connect` alike. */
  connectionOptions: ClientConnectConfig["connectionOptions"];
  /** Known for the embedded server only. */
  uiUrl?: string;
  release(): Promise<void>;
}

function readConnectConfig(): ClientConnectConfig {
  try {
    return loadClientConnectConfig();
  } catch (error) {
    // A TOML error goes on to quote the file, which may hold an API key.
    throw new UsageError(`Temporal's connection settings cannot be read: ${messageOf(error).split("\n")[0]}`);
  }
}

/** The server that Temporal's own settings name. The caller releases it. */
export async function acquireServer(): Promise<Server> {
  const { connectionOptions, namespace } = readConnectConfig();
  const address = connectionOptions.address || "localhost:7233";
  return { ...readSettings(), address, namespace: namespace || "default", connectionOptions, release: async () => {} };
}

export async function withServer<T>(use: (server: Server) => Promise<T>): Promise<T> {
  const server = await acquireServer();
  try {
    return await use(server);
  } finally {
    await server.release();
  }
}
