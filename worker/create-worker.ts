import type { WorkerDeploymentVersion } from "@temporalio/common";
import type { Logger, Worker as TemporalWorker } from "@temporalio/worker";
import { unknownLimitWarnings } from "../activities/limits/unknown-names.js";
import { temporalActivity } from "../activities/temporal-activity.js";
import { HEARTBEAT_INTERVAL_MS } from "../contracts/heartbeats.js";
import { defined } from "../contracts/json.js";
import { DEFAULT_TASK_QUEUE } from "../contracts/wire.js";
import { sandboxTimeout } from "../internals/temporal-sandbox-node.js";
import { probeStorage } from "../storage/index.js";
import type { Config } from "./config.js";
import { attributeAdvice, connect, findAttributes, type ServerConnection } from "./connect.js";
import { BundleStore, versionOf } from "./deploys/bundle-store.js";
import { Deployment } from "./deploys/deployment.js";
import { Projects } from "./deploys/projects.js";
import { refuseVersionedQueue, rollOut } from "./deploys/roll-out.js";
import { registerTenant } from "./gc/namespaces.js";
import { wireHandlers } from "./handlers.js";
import { graceClock, type Lifecycle, lifecycle } from "./lifecycle.js";
import { readOptions, type WorkerOptions, type WorkerSettings } from "./options.js";
import { type Prepared, prepare } from "./prepare.js";
import { noWorkflowFound, type Program } from "./program.js";
import { RefusingWorker } from "./refusals/judge.js";
import { installRuntime } from "./runtime.js";
import { syncSchedules } from "./schedules/sync-schedules.js";
import { startHeartbeatThread } from "./start-heartbeat-thread.js";
import { catchStrayErrors } from "./stray-errors.js";
import { Telemetry } from "./telemetry/telemetry.js";
import { perdureVersion } from "./version.js";

export interface Worker extends Lifecycle {
  /** The ids of the workflows that it serves. */
  readonly workflows: readonly string[];
  readonly taskQueue: string;
  /** Temporal's name for its workflow code, whose hash is the `buildId`. Absent with drivers alone, or no versioning. */
  readonly version?: WorkerDeploymentVersion;
  /** The user's files that it read. */
  readonly files: readonly string[];
}

/** A worker, with what Perdure's own commands ask of it. The config is behind a call, so that printing a worker shows no secret. */
export type ProjectWorker = Worker & Pick<Program, "describeInputs"> & { config(): Config };

const temporalDefaults = {
  ...sandboxTimeout,
  // How long the runs of a killed worker wait for it before another takes them.
  stickyQueueScheduleToStartTimeout: "2s",
  // Within the 30 s that Kubernetes leaves between SIGTERM and SIGKILL.
  shutdownGraceTime: "20s",
} as const;

type Started = Lifecycle & Pick<Worker, "version">;

async function start(
  settings: WorkerSettings,
  prepared: Prepared,
  server: ServerConnection,
  logger: Logger,
  telemetry: Telemetry,
  closing: AbortController,
): Promise<Started> {
  const { taskQueue, promote, versioning, heartbeatIntervalMs } = settings;
  const { program, config, storage, dataConverter } = prepared;
  const { connection, namespace } = server;
  const slots = settings.temporal.maxConcurrentActivityTaskExecutions;
  storage.volume?.askServerOf({ service: connection.workflowService, namespace, taskQueue });
  const [attributes] = await Promise.all([findAttributes(server), probeStorage(storage)]);
  await registerTenant(storage, connection.workflowService, { namespace, taskQueue });
  await storage.volume?.noteInUse();
  const advice = attributeAdvice(namespace, attributes);
  if (advice !== undefined && program.bundle !== undefined) logger.warn(advice);
  const deployment = new Deployment(connection.workflowService, namespace, taskQueue);
  const store = new BundleStore(storage, deployment);
  const projects = new Projects(deployment, store);
  const { logFormat } = settings.telemetry;
  const thread = startHeartbeatThread(server, { home: prepared.home, logger, logFormat, closed: closing.signal });
  const close = async (): Promise<void> => {
    closing.abort();
    await telemetry.close();
    await server.close();
  };

  // A pinned run's activities go to its own version's worker, so every one of them has the current drivers.
  async function workerFor(bundle: string | undefined): Promise<TemporalWorker> {
    const bundleVersion = bundle && versionOf(bundle);
    const environment = { ...attributes, perdureVersion, bundleVersion, heartbeatIntervalMs };
    const outdated = bundle !== program.bundle;
    const invoke = wireHandlers(
      { drivers: program.drivers, config, outdated, closed: closing.signal, sandboxed: true },
      projects.ownerHandler(versioning ? bundleVersion : undefined),
    );
    const isPastGrace = graceClock(() => worker);
    const worker: TemporalWorker = await RefusingWorker.create({
      ...temporalDefaults,
      // This is below any interval, so that no heartbeat is throttled: a cancellation arrives in a heartbeat's reply.
      maxHeartbeatThrottleInterval: Math.ceil(Math.min(heartbeatIntervalMs, HEARTBEAT_INTERVAL_MS.default) * 0.8),
      ...defined(settings.temporal),
      connection,
      namespace,
      taskQueue,
      dataConverter,
      activities: {
        default: temporalActivity(telemetry.observe(invoke), storage, {
          slots,
          thread,
          intervalMs: heartbeatIntervalMs,
          isPastGrace,
        }),
      },
      sinks: { ...settings.temporal.sinks, ...telemetry.sinks },
      workflowBundle: bundle === undefined ? undefined : telemetry.listenTo(prepared.link(bundle, environment)),
      workerDeploymentOptions:
        versioning && bundleVersion !== undefined
          ? {
              useWorkerVersioning: true,
              defaultVersioningBehavior: "PINNED",
              version: { deploymentName: deployment.name, buildId: bundleVersion },
            }
          : undefined,
    });
    // Health checks report on the first worker, which is the process's own. Later ones serve other versions.
    if (telemetry.health !== undefined) telemetry.health.worker ??= worker;
    return worker;
  }

  const { bundle } = program;
  if (bundle === undefined || !versioning) {
    await refuseVersionedQueue(deployment);
    return lifecycle(await workerFor(bundle), undefined, close);
  }
  // The worker is created before the deploy, so that code that cannot start never becomes the current version.
  const worker = await workerFor(bundle);
  try {
    const others = await rollOut(bundle, program, {
      deployment,
      store,
      projects,
      paths: settings.paths,
      volume: storage.volume?.name,
      promote,
      logger,
      createWorker: workerFor,
    });
    const version = { deploymentName: deployment.name, buildId: versionOf(bundle) };
    return { ...lifecycle(worker, others, close), version };
  } catch (error) {
    // Temporal frees a worker only by running it.
    await worker.runUntil(Promise.resolve()).catch(() => undefined);
    throw error;
  }
}

/** Loads and bundles the project, and deploys it: once this resolves, new runs wait for this code. */
export async function createWorker(options: WorkerOptions): Promise<ProjectWorker> {
  // The connection is awaited only after bundling. Until then, its rejection must not count as unhandled.
  Promise.resolve(options.connection).catch(() => undefined);
  const settings = readOptions(options);
  // A driver file may leave an error behind as it loads, before there is a logger.
  const logStrayErrorsTo = settings.catchStrayErrors ? catchStrayErrors(settings.telemetry.logFormat) : undefined;
  const prepared = await prepare(options);
  const { workflows, describeInputs, files, bundle, warnings } = prepared.program;
  const { taskQueue } = settings;
  if (bundle === undefined && taskQueue === DEFAULT_TASK_QUEUE) {
    throw noWorkflowFound(options.paths, " A worker with drivers alone needs the task queue that their tools name.");
  }
  const logger = installRuntime(settings.telemetry);
  logStrayErrorsTo?.(logger);
  const unknownLimits = unknownLimitWarnings(prepared.config, prepared.program.drivers.values());
  for (const warning of [...warnings, ...unknownLimits]) logger.warn(warning);
  const server = await connect(await options.connection, { namespace: options.namespace, home: prepared.home });
  const closing = new AbortController();
  let telemetry: Telemetry | undefined;
  try {
    telemetry = await Telemetry.open(settings.telemetry, server.connection, logger);
    const running = await start(settings, prepared, server, logger, telemetry, closing);
    if (settings.schedules && bundle !== undefined) {
      const { storage, dataConverter, program } = prepared;
      await syncSchedules(program.schedules, {
        ...server,
        taskQueue,
        version: running.version,
        storage,
        dataConverter,
        logger,
      });
    }
    return { workflows, describeInputs, config: () => prepared.config, taskQueue, files, ...running };
  } catch (error) {
    closing.abort();
    await telemetry?.close();
    await server.close().catch(() => undefined);
    throw error;
  }
}
