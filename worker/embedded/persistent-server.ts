import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { wire } from "../../contracts/wire.js";
import { formatRunningServer, RUNNING_SERVER_FILE, type RunningServer } from "../../storage/running-server.js";
import { type DevServer, type DevServerOptions, startDevServer } from "./dev-server.js";

export type PersistentServer = DevServer & RunningServer;

type DescribedNamespace = { config: { customSearchAttributeAliases?: Record<string, string> } };

const TEMPORAL_PORTS = { grpc: 7233, ui: 8233 };
const DATABASE_FILE = "temporal.db";
const INDEXED_VALUE_TYPE_KEYWORD_LIST = 7;

/** How long a closed run stays readable. The dev server's own default is one day. */
const RETENTION_DAYS = 30;

/** Starts the server whose state is in `folder`. The caller must hold the folder's lock. */
export async function startPersistentServer(folder: string, binary: string): Promise<PersistentServer> {
  const runningFile = join(folder, RUNNING_SERVER_FILE);
  await rm(runningFile, { force: true });

  const databaseFolder = join(folder, "database");
  if (!existsSync(databaseFolder)) await createDatabase(databaseFolder, binary);

  // The last ports come first, so that workers reconnect and links into the Web UI still open.
  const portsFile = join(folder, "ports.json");
  const last = await readPorts(portsFile);
  const started = await startWithTagsAttribute({
    binary,
    database: join(databaseFolder, DATABASE_FILE),
    port: [last.grpc, TEMPORAL_PORTS.grpc],
    ui: true,
    uiPort: [last.ui, TEMPORAL_PORTS.ui],
  }).catch((error: Error) => {
    if (/not a database|malformed|no such (table|column)|schema/i.test(error.message)) {
      error.message += `\nThe database is damaged, or from another version of Temporal. To start afresh, without its runs, move ${databaseFolder} away.`;
    }
    throw error;
  });
  const server: PersistentServer = {
    ...started,
    uiUrl: started.uiUrl as string,
    stop: () => rm(runningFile, { force: true }).finally(started.stop),
  };
  const portOf = (address: string): number => Number(address.split(":").at(-1));
  await writeFile(portsFile, JSON.stringify({ version: 1, grpc: portOf(server.address), ui: portOf(server.uiUrl) }));
  await writeFile(runningFile, formatRunningServer(server));
  return server;
}

/** The dev server adds search attributes only to a new database, so one from before tags gains theirs here. */
async function startWithTagsAttribute(options: DevServerOptions): Promise<DevServer> {
  const server = await startDevServer(options);
  let ready = false;
  try {
    const { config } = (await (await fetch(server.namespaceUrl)).json()) as DescribedNamespace;
    ready = Object.values(config.customSearchAttributeAliases ?? {}).includes(wire.tagsAttribute);
    if (ready) return server;
    const { Connection } = await import("@temporalio/client");
    const connection = await Connection.connect({ address: server.address });
    const searchAttributes = { [wire.tagsAttribute]: INDEXED_VALUE_TYPE_KEYWORD_LIST };
    await connection.operatorService
      .addSearchAttributes({ namespace: "default", searchAttributes })
      .finally(() => connection.close());
  } finally {
    if (!ready) await server.stop();
  }
  // A running server would go on telling workers, from its cache, that the attribute is missing.
  return startDevServer(options);
}

async function readPorts(file: string): Promise<typeof TEMPORAL_PORTS> {
  try {
    return { ...TEMPORAL_PORTS, ...JSON.parse(await readFile(file, "utf8")) };
  } catch {
    return TEMPORAL_PORTS;
  }
}

/**
 * Creates the database in a draft folder, with a temporary server. The dev server never completes a schema whose
 * creation was interrupted. It also caches the retention as it starts, so the first runs would get the default.
 */
async function createDatabase(folder: string, binary: string): Promise<void> {
  const draft = `${folder}.draft`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft);
  const server = await startDevServer({ binary, database: join(draft, DATABASE_FILE) });
  try {
    const response = await fetch(`${server.namespaceUrl}/update`, {
      method: "POST",
      body: JSON.stringify({ config: { workflowExecutionRetentionTtl: `${RETENTION_DAYS * 86_400}s` } }),
    });
    if (!response.ok) throw new Error(`Temporal refused to set the retention of runs: ${await response.text()}`);
  } finally {
    await server.stop();
  }
  await rename(draft, folder);
}
