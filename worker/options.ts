import type { WorkerOptions as TemporalOptions } from "@temporalio/worker";
import { ProjectError } from "../contracts/errors.js";
import { HEARTBEAT_INTERVAL_MS } from "../contracts/heartbeats.js";
import { describeValue } from "../contracts/text.js";
import { readSettings } from "../storage/server-settings.js";
import type { Config } from "./config.js";
import type { ConnectionSource } from "./connect.js";
import { readTelemetryOptions, type TelemetryOptions, type TelemetrySettings } from "./telemetry/options.js";

const SET_BY_PERDURE = [
  "workflowsPath",
  "workflowBundle",
  "activities",
  "workerDeploymentOptions",
  "buildId",
  "useVersioning",
] as const;

type PassedThrough = Omit<TemporalOptions, (typeof SET_BY_PERDURE)[number] | "connection" | "taskQueue">;

export interface WorkerOptions extends PassedThrough {
  /** Files and folders whose workflows and drivers to serve, or one folder that `perdure build` made. */
  paths: readonly string[];
  /** A promise is awaited after bundling. Default: what Temporal's environment variables and profiles say. */
  connection?: ConnectionSource | Promise<ConnectionSource>;
  /** Default: `PERDURE_TASK_QUEUE`, then "perdure". */
  taskQueue?: string;
  /** Default: `PERDURE_HOME`, then `.perdure`. */
  home?: string;
  /** Default: `perdure.config.ts` in the working folder. */
  config?: Config;
  /** For development: new runs take this code even if it is an older version, as it is when an edit is undone. */
  promote?: boolean;
  /** Whether it keeps the task queue's schedules in step with its manifests, if its code is current. Default: true. */
  schedules?: boolean;
  /** Whether runs stay on the code that started them. Default: true, unless `PERDURE_VERSIONING` is "off". */
  versioning?: boolean;
  /** How often a call heartbeats, and so how soon it hears of cancellation. Default: `PERDURE_HEARTBEAT_INTERVAL_MS`, then 1000. */
  heartbeatIntervalMs?: number;
  /** Whether the process, from now on, logs an unhandled rejection or an uncaught exception and goes on. Default: false. */
  catchStrayErrors?: boolean;
  /** Spans, metrics, health checks and the format of logs. */
  telemetry?: TelemetryOptions;
}

export interface WorkerSettings {
  paths: readonly string[];
  taskQueue: string;
  promote: boolean;
  schedules: boolean;
  versioning: boolean;
  heartbeatIntervalMs: number;
  catchStrayErrors: boolean;
  telemetry: TelemetrySettings;
  /** What goes to Temporal's worker as it is. */
  temporal: PassedThrough;
}

function versioningFromEnvironment(): boolean {
  const setting = process.env.PERDURE_VERSIONING || "on";
  if (setting === "on" || setting === "off") return setting === "on";
  throw new ProjectError(`PERDURE_VERSIONING is ${describeValue(setting)}. It must be "on" or "off".`);
}

function readHeartbeatInterval(option: unknown): number {
  const { shortest, longest, default: byDefault } = HEARTBEAT_INTERVAL_MS;
  const variable = process.env.PERDURE_HEARTBEAT_INTERVAL_MS;
  const ms = option ?? (variable ? Number(variable) : byDefault);
  if (typeof ms === "number" && Number.isInteger(ms) && ms >= shortest && ms <= longest) return ms;
  const name = option === undefined ? "PERDURE_HEARTBEAT_INTERVAL_MS" : "`heartbeatIntervalMs`";
  throw new ProjectError(
    `${name} is ${describeValue(option ?? variable)}. It must be a whole number of milliseconds, from ${shortest} to ${longest}.`,
  );
}

export function readOptions(options: WorkerOptions): WorkerSettings {
  const refused = SET_BY_PERDURE.find((name) => (options as Partial<TemporalOptions>)[name] !== undefined);
  if (refused !== undefined) {
    throw new ProjectError(
      `Perdure sets \`${refused}\` itself. Run other Temporal code in a Temporal worker, on a task queue of its own.`,
    );
  }
  const {
    paths,
    connection: _connection,
    home: _home,
    config: _config,
    bundlerOptions: _bundlerOptions,
    taskQueue = readSettings().taskQueue,
    promote = false,
    schedules = true,
    telemetry,
    heartbeatIntervalMs,
    catchStrayErrors = false,
    versioning = versioningFromEnvironment(),
    // Workflow interceptors are compiled into the bundle, so Temporal's worker must not get them.
    interceptors: { workflowModules: _workflowModules, ...interceptors } = {},
    ...temporal
  } = options;
  if (typeof taskQueue !== "string" || taskQueue === "") {
    throw new ProjectError(`\`taskQueue\` must be a name, not ${describeValue(taskQueue)}.`);
  }
  return {
    paths,
    taskQueue: taskQueue.toWellFormed(),
    promote,
    schedules,
    versioning,
    heartbeatIntervalMs: readHeartbeatInterval(heartbeatIntervalMs),
    catchStrayErrors,
    telemetry: readTelemetryOptions(telemetry),
    temporal: { ...temporal, interceptors },
  };
}
