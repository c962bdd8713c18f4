import { type ConnectionLike, type ConnectionOptions, Client as TemporalClient } from "@temporalio/client";
import type { DataConverter, PayloadCodec } from "@temporalio/common";
import { RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import { sendWellFormedStrings } from "../internals/temporal-strings.js";
import { dataConverterFor, openStorage, type Storage, type StorageConfig, storageErrorIn } from "../storage/index.js";
import { findServer, readConnectConfig, readSettings } from "../storage/server-settings.js";
import { checkArgument, checkKeys } from "./check-arguments.js";
import { type OpenConnection, openConnection } from "./connection.js";
import { explain } from "./grpc-errors.js";

export interface ClientOptions {
  /** A connection of your own, which you close, or the options for one. */
  connection?: ConnectionLike | ConnectionOptions;
  /** Short for `connection: { address }`. Default: Temporal's own settings, then a running embedded server. */
  address?: string;
  /** Default: Temporal's own settings, then `default`. */
  namespace?: string;
  /** Default: `PERDURE_TASK_QUEUE`, then `perdure`. */
  taskQueue?: string;
  /** Default: `PERDURE_HOME`, then `./.perdure`. */
  home?: string;
  /** Where large values are: the same as the workers'. Default: a folder under `home`. */
  storage?: StorageConfig;
  /** The same as in the workers' config. */
  codecs?: PayloadCodec[];
  /** Temporal's own option, for a converter. Its codecs come after `codecs`. */
  dataConverter?: DataConverter;
}

/** What the client's methods share. */
export interface ClientContext {
  temporal: TemporalClient;
  namespace: string;
  taskQueue: string;
  storage: Storage;
  /** Aborted when the client is closed. */
  closed: AbortSignal;
  /** Runs a client method, after a first check that the server answers. It turns gRPC errors into `RunError`s. */
  call<T>(method: () => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

const CONNECT_TIMEOUT_MS = 10_000;

/** An app may give its worker and its client one object, or give the client its whole config. */
const FOR_WORKERS = [
  ...["paths", "config", "promote", "schedules", "versioning", "heartbeatIntervalMs", "catchStrayErrors", "telemetry"],
  ...["adapters", "prices", "contextWindows", "limits", "submitters", "serve"],
];

function checkClientOptions(options: ClientOptions): void {
  checkArgument("the client's options", options, "an object", isRecord(options));
  const own = Object.fromEntries(Object.entries(options).filter(([key]) => !FOR_WORKERS.includes(key)));
  const known = ["connection", "address", "namespace", "taskQueue", "home", "storage", "codecs", "dataConverter"];
  checkKeys("the client's options", own, known);
}

export function openContext(options: ClientOptions): ClientContext {
  checkClientOptions(options);
  const { home, taskQueue } = readSettings(options);
  const namespace = options.namespace ?? (readConnectConfig().namespace || "default");
  const storage = openStorage({ home, storage: options.storage });
  sendWellFormedStrings();
  const { connection, close } = connect(options, home);
  const payloadCodecs = [...(options.codecs ?? []), ...(options.dataConverter?.payloadCodecs ?? [])];
  const dataConverter = {
    ...dataConverterFor(storage, { ...options.dataConverter, payloadCodecs }),
    // Perdure's failure converter matters only for writing failures, and Temporal would load it by a path, which a
    // bundled app no longer has.
    failureConverterPath: options.dataConverter?.failureConverterPath,
  };
  const temporal = new TemporalClient({ connection, namespace, dataConverter });
  storage.volume?.askServerOf({ service: temporal.workflowService, namespace, taskQueue });
  const closer = new AbortController();
  let reached = false;

  return {
    temporal,
    namespace,
    taskQueue: taskQueue.toWellFormed(),
    storage,
    closed: closer.signal,
    async call<T>(method: () => Promise<T>): Promise<T> {
      try {
        closer.signal.throwIfAborted();
        if (!reached) {
          const deadline = Date.now() + CONNECT_TIMEOUT_MS;
          await temporal.withDeadline(deadline, () => temporal.workflowService.getSystemInfo({}));
          reached = true;
        }
        return await method();
      } catch (error) {
        closer.signal.throwIfAborted();
        throw storageErrorIn(error) ?? explain(error, { address: addressOf(connection), namespace });
      }
    },
    async close(): Promise<void> {
      if (closer.signal.aborted) return;
      closer.abort(new RunError("client_closed", "the client has been closed"));
      await close();
    },
  };
}

function connect({ connection, address }: ClientOptions, home: string): OpenConnection {
  if (connection !== undefined && "workflowService" in connection) return { connection, close: async () => {} };
  // The environment's API key and certificates belong to the environment's address, and go to no other.
  return openConnection(connection || address ? { address, ...connection } : findServer(home));
}

function addressOf(connection: ConnectionLike): string {
  const options = "options" in connection ? connection.options : undefined;
  return isRecord(options) && typeof options.address === "string" ? options.address : "the connection's address";
}
