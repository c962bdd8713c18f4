import { NativeConnection, type NativeConnectionOptions } from "@temporalio/worker";
import type { Environment } from "../contracts/environment.js";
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
async function hasAttributes({ connection, namespace }: ServerConnection, ...names: string[]): Promise<boolean> {
  const query = names.map((name) => `${name} = "#"`).join(" AND ");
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

type Attributes = Pick<Environment, "searchAttributes" | "tagsAttribute">;

/** Finds out which of Perdure's search attributes the namespace has. */
export async function findAttributes(server: ServerConnection): Promise<Attributes> {
  const [searchAttributes, tagsAttribute] = await Promise.all([
    hasAttributes(server, wire.statusAttribute, wire.rootAttribute),
    hasAttributes(server, wire.tagsAttribute),
  ]);
  return { searchAttributes, tagsAttribute };
}

/** Says how to add the attributes that the namespace lacks, if it lacks any. */
export function attributeAdvice(
  namespace: string,
  { searchAttributes, tagsAttribute }: Attributes,
): string | undefined {
  const flags = [
    ...(searchAttributes ? [] : [wire.statusAttribute, wire.rootAttribute].map((name) => `${name} --type Keyword`)),
    ...(tagsAttribute ? [] : [`${wire.tagsAttribute} --type KeywordList`]),
  ];
  if (flags.length === 0) return undefined;
  return (
    `The namespace "${namespace}" lacks Perdure's search attributes, so listing runs by ` +
    `${searchAttributes ? "tag" : "status"} is slow. To add them: ` +
    `temporal operator search-attribute create --namespace ${namespace} --name ${flags.join(" --name ")}`
  );
}
