import { resolve } from "node:path";
import { type WorkerOptions as TemporalOptions, Worker as TemporalWorker } from "@temporalio/worker";
import { HEARTBEAT_INTERVAL_MS, temporalActivity } from "../activities/temporal-activity.js";
import { listChoices } from "../contracts/text.js";
import { DEFAULT_TASK_QUEUE } from "../contracts/wire.js";
import { sha256 } from "../storage/content.js";
import { dataConverterFor, openStorage, probeStorage } from "../storage/index.js";
import { bundleProject, withSourceMap } from "./bundle/bundle-project.js";
import { type Config, checkConfig, loadConfig } from "./config.js";
import { type ConnectionSource, connect, hasSearchAttributes, searchAttributeAdvice } from "./connect.js";
import { wireHandlers } from "./handlers.js";
import { loadProject } from "./project/load-project.js";
import { ProjectError } from "./project/project-error.js";
import { installRuntime } from "./runtime.js";
import { perdureVersion } from "./version.js";

type OwnedByPerdure =
  "workflowsPath" | "workflowBundle" | "activities" | "workerDeploymentOptions" | "buildId" | "useVersioning";

export interface WorkerOptions extends Omit<TemporalOptions, OwnedByPerdure | "connection" | "taskQueue"> {
  /** Files and folders whose workflows and drivers to serve. */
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
}

export interface Worker {
  /** The ids of the workflows that it serves. */
  readonly workflows: readonly string[];
  readonly taskQueue: string;
  /** The user's files that it read. */
  readonly files: readonly string[];
  /** Resolves once the worker has shut down, after `shutdown()`, SIGINT or SIGTERM. */
  run(): Promise<void>;
  /** Runs until `work` settles, and gives its result. */
  runUntil<T>(work: Promise<T> | (() => Promise<T>)): Promise<T>;
  shutdown(): void;
}

export async function createWorker(options: WorkerOptions): Promise<Worker> {
  const {
    paths,
    connection,
    taskQueue: _queue,
    home: _home,
    config: _config,
    promote: _promote,
    bundlerOptions,
    ...temporal
  } = options;
  // It is awaited only after bundling, and must not count as unhandled until then.
  Promise.resolve(connection).catch(() => undefined);
  const taskQueue = options.taskQueue ?? (process.env.PERDURE_TASK_QUEUE || DEFAULT_TASK_QUEUE);
  const home = resolve(options.home ?? (process.env.PERDURE_HOME || ".perdure"));
  const config = options.config === undefined ? await loadConfig() : checkConfig(options.config, "`config`");
  const project = await loadProject(paths);
  if (project.workflows.length === 0 && (project.drivers.size === 0 || taskQueue === DEFAULT_TASK_QUEUE)) {
    throw new ProjectError(
      `no workflow found in ${listChoices(paths)}. Export one, as in \`export default defineWorkflow({ id, steps })\`.` +
        (project.drivers.size === 0 ? "" : " A worker with drivers alone needs the task queue that their tools name."),
    );
  }
  const storage = openStorage({ home, storage: config.storage });
  const payloadCodecs = [...(config.codecs ?? []), ...(temporal.dataConverter?.payloadCodecs ?? [])];
  const dataConverter = dataConverterFor(storage, { ...temporal.dataConverter, payloadCodecs });
  const { workflowModules, ...interceptors } = temporal.interceptors ?? {};
  const code =
    project.workflows.length === 0
      ? undefined
      : await bundleProject(
          project,
          {
            ...bundlerOptions,
            workflowInterceptorModules: workflowModules,
            payloadConverterPath: dataConverter.payloadConverterPath,
            failureConverterPath: dataConverter.failureConverterPath,
            plugins: temporal.plugins,
          },
          home,
        );

  const logger = installRuntime();
  await probeStorage(storage);
  const server = await connect(await connection, options.namespace);
  try {
    const searchAttributes = await hasSearchAttributes(server);
    if (!searchAttributes && code !== undefined) logger.warn(searchAttributeAdvice(server.namespace));
    const environment = { searchAttributes, perdureVersion, bundleVersion: code && sha256(code).slice(0, 12) };
    const worker = await TemporalWorker.create({
      maxHeartbeatThrottleInterval: HEARTBEAT_INTERVAL_MS * 0.8,
      stickyQueueScheduleToStartTimeout: "2s",
      shutdownGraceTime: "20s",
      ...temporal,
      interceptors,
      dataConverter,
      connection: server.connection,
      namespace: server.namespace,
      taskQueue,
      workflowBundle: code === undefined ? undefined : withSourceMap(code),
      activities: {
        default: temporalActivity(wireHandlers({ drivers: project.drivers, environment, config }), storage),
      },
    });
    return {
      workflows: project.workflows.map(({ workflow }) => workflow.id),
      taskQueue,
      files: project.files,
      run: () => worker.run().finally(server.close),
      runUntil: (work) => worker.runUntil(work).finally(server.close),
      shutdown() {
        if (worker.getState() === "RUNNING") worker.shutdown();
      },
    };
  } catch (error) {
    await server.close();
    throw error;
  }
}
