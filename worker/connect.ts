import { NativeConnection, type NativeConnectionOptions } from "@temporalio/worker";
import { ProjectError } from "../contracts/errors.js";
import { wire } from "../contracts/wire.js";
import { findServer, readConnectConfig } from "../storage/server-settings.js";
import { hasStatus } from "./service-calls.js";

export type ConnectionSource = NativeConnection | NativeConnectionOptions;

export interface ServerConnection {
  connection: NativeConnection;
  namespace: string;
  /** Closes the connection, unless it is the caller's. */
  close(): Promise<void>;
}

export async function connect(
  source: ConnectionSource | undefined,
  given: { namespace?: string; home: string },
): Promise<ServerConnection> {
  const namespace = given.namespace ?? (readConnectConfig().namespace || "default");
  if (source !== undefined && "workflowService" in source)
    return { connection: source, namespace, close: async () => {} };
  const options = source ?? findServer(given.home);
  const connection = await NativeConnection.connect(options).catch((cause) => {
    throw new ProjectError(
      `no Temporal server answers at ${options.address ?? "localhost:7233"}. Start one with \`perdure dev\`, or set ` +
        "TEMPORAL_ADDRESS, and TLS or an API key if the server needs them.",
      { cause },
    );
  });
  return { connection, namespace, close: () => connection.close() };
}

/** Checks with a list query, since reading a namespace's search attributes takes an operator's rights. */
export async function hasSearchAttributes({ connection, namespace }: ServerConnection): Promise<boolean> {
  const query = `${wire.statusAttribute} = "" AND ${wire.rootAttribute} = ""`;
  try {
    await connection.workflowService.countWorkflowExecutions({ namespace, query });
    return true;
  } catch (cause) {
    if (hasStatus(cause, "INVALID_ARGUMENT", "PERMISSION_DENIED", "UNIMPLEMENTED")) return false;
    if (!hasStatus(cause, "NOT_FOUND")) throw cause;
    throw new ProjectError(`the server has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE.`, {
      cause,
    });
  }
}

export const searchAttributeAdvice = (namespace: string): string =>
  `The namespace "${namespace}" lacks Perdure's search attributes, so runs cannot be listed by status. To add them: ` +
  `temporal operator search-attribute create --namespace ${namespace} --name ${wire.statusAttribute} --type Keyword ` +
  `--name ${wire.rootAttribute} --type Keyword`;
