import type { WorkflowService } from "@temporalio/client";
import type { ClientContext } from "../client/context.js";
import type { Client } from "../client/create-client.js";
import { type Config, loadConfig } from "../worker/config.js";
import { reserveStdout } from "./print.js";
import { type AcquiredServer, withServer } from "./server.js";

export interface Connected {
  client: Client;
  server: AcquiredServer;
  /** For calling the functions in client/ that are not methods of the public client. */
  context: ClientContext;
}

/** Gives `use` a client of the configured or the embedded server, with the storage and codecs of the user's config. */
export async function withClient<T>(use: (connected: Connected) => Promise<T>): Promise<T> {
  reserveStdout();
  const config = await loadConfig();
  // Temporal's client takes about as long to load as the embedded server to start, so the two go side by side.
  const [answer] = await Promise.all([
    withServer((server) => withClientOf(server, config, use)),
    import("../client/create-client.js"),
  ]);
  return answer;
}

export async function withClientOf<T>(
  server: AcquiredServer,
  { storage, codecs }: Config,
  use: (connected: Connected) => Promise<T>,
): Promise<T> {
  const { openContext } = await import("../client/context.js");
  const { clientOver } = await import("../client/create-client.js");
  const { connection, namespace, taskQueue, home } = server;
  const context = openContext({ connection, namespace, taskQueue, home, storage, codecs });
  try {
    return await use({ client: clientOver(context), server, context });
  } finally {
    await context.close();
  }
}

/** Gives `use` the server's own API and the user's config, for a command that works on more than runs. */
export async function withService<T>(
  use: (service: WorkflowService, server: AcquiredServer, config: Config) => Promise<T>,
): Promise<T> {
  const [{ Connection }, { LARGE_REPLIES }, config] = await Promise.all([
    import("@temporalio/client"),
    import("../client/connection.js"),
    loadConfig(),
  ]);
  return withServer(async (server) => {
    const connection = await Connection.connect({ ...server.connection, channelArgs: LARGE_REPLIES });
    return use(connection.workflowService, server, config).finally(() => connection.close());
  });
}
