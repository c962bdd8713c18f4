import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { wire } from "../../contracts/wire.js";
import { findTemporal } from "./find-temporal.js";
import { freePorts, LOOPBACK } from "./ports.js";
import { WatchedProcess } from "./watchdog.js";

export interface DevServerOptions {
  /** The SQLite file. Without one, all is lost when the server stops. */
  database?: string;
  /** The gRPC port, or several in order of preference. If none is free, any other will do. */
  port?: number | number[];
  /** Whether to serve the Web UI. */
  ui?: boolean;
  /** The Web UI's port, chosen as `port` is. */
  uiPort?: number | number[];
  /** The `temporal` binary, where the caller has already found it. */
  binary?: string;
}

export interface DevServer {
  /** `127.0.0.1:<port>` */
  address: string;
  uiUrl?: string;
  /** The HTTP API of the namespace `default`, which spares its callers a gRPC client. */
  namespaceUrl: string;
  pid: number;
  /** Settles when the process has ended, whatever ended it. */
  exited: Promise<void>;
  /** Kills the server. All that it has acknowledged is in the database, and a graceful stop takes seconds. */
  stop(): Promise<void>;
}

type Ports = Record<"grpc" | "ui" | "http", number>;

const START_TIMEOUT_MS = 90_000;
const ATTEMPTS = 3;
const STOPPED = "stopped while starting";

const dynamicConfig = {
  // The defaults throttle a shared cluster. For one user they only add latency, about 70 ms to each step.
  "history.transferProcessorMaxPollRPS": 10_000,
  "history.timerProcessorMaxPollRPS": 1000,
  "history.visibilityProcessorMaxPollRPS": 100,
  "system.enableActivityEagerExecution": true,
  "system.enableEagerWorkflowStart": true,
  "matching.numTaskqueueReadPartitions": 1,
  "matching.numTaskqueueWritePartitions": 1,
  // Without this, a run's `fairnessKey` is ignored. Fair backlogs have a table of their own, so tasks that waited from
  // before must be migrated.
  "matching.enableFairness": true,
  "matching.enableMigration": true,
  // Finished tasks are dropped every 30 s by default. A server that never lives so long would redo them at each start.
  "history.transferProcessorUpdateAckInterval": "1s",
  "history.timerProcessorUpdateAckInterval": "1s",
  "history.visibilityProcessorUpdateAckInterval": "1s",
  // By default a workflow task is discarded if 100 signals arrive during it, which fast senders do to every attempt.
  "history.maximumBufferedEventsBatch": 2_000,
  // Each task queue is a Worker Deployment and each edit a version. A day of development passes the default 100.
  "system.enableDeploymentVersions": true,
  "matching.maxDeployments": 10_000,
  "matching.maxVersionsInDeployment": 1000,
  "frontend.globalNamespaceWorkerDeploymentReadRPS": 1000,
  // The server starts without the user asking for it, so it must not contact Temporal's version service.
  "frontend.enableServerVersionCheck": false,
};

/** Starts Temporal's dev server on the loopback interface, and waits until it serves. It ends with this process. */
export async function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  const { binary = await findTemporal(), port = [], uiPort = [] } = options;
  for (let attempt = 1; ; attempt++) {
    const ports = await freePorts({ grpc: [port].flat(), ui: [uiPort].flat(), http: [] });
    try {
      return await launch(binary, options, ports);
    } catch (error) {
      // Another process can take a port between our check and the server's bind, and the server does not always say so.
      if (attempt === ATTEMPTS || !String(error).includes(STOPPED)) throw error;
    }
  }
}

function commandLine({ database, ui }: DevServerOptions, ports: Ports): string[] {
  return [
    ["server", "start-dev", "--ip", LOOPBACK, "--port", `${ports.grpc}`, "--http-port", `${ports.http}`],
    ["--log-level", "error"],
    ui ? ["--ui-port", `${ports.ui}`] : ["--headless"],
    database ? ["--db-filename", database, "--sqlite-pragma", "journal_mode=WAL"] : [],
    ...[wire.statusAttribute, wire.rootAttribute].map((name) => ["--search-attribute", `${name}=Keyword`]),
    ["--search-attribute", `${wire.tagsAttribute}=KeywordList`],
    ...Object.entries(dynamicConfig).map(([key, value]) => [
      "--dynamic-config-value",
      `${key}=${JSON.stringify(value)}`,
    ]),
  ].flat();
}

async function launch(binary: string, options: DevServerOptions, ports: Ports): Promise<DevServer> {
  const server = new WatchedProcess(binary, commandLine(options, ports));
  const namespaceUrl = `http://${LOOPBACK}:${ports.http}/api/v1/namespaces/default`;
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await answers(namespaceUrl))) {
    if (!server.isRunning || Date.now() > deadline) {
      const what = server.isRunning ? `was not ready after ${START_TIMEOUT_MS / 1000} s` : STOPPED;
      await server.kill();
      throw new Error(`Temporal's dev server (${binary}) ${what}: ${server.stderrTail.trim() || "it printed nothing"}`);
    }
    await sleep(20);
  }
  return {
    address: `${LOOPBACK}:${ports.grpc}`,
    uiUrl: options.ui ? `http://${LOOPBACK}:${ports.ui}` : undefined,
    namespaceUrl,
    pid: server.pid as number,
    exited: server.exited,
    stop: () => server.kill(),
  };
}

function answers(url: string): Promise<boolean> {
  return new Promise((resolve) => {
    const request = get(url, { agent: false, signal: AbortSignal.timeout(5000) }, (response) => {
      response.resume();
      resolve(response.statusCode === 200);
    });
    request.on("error", () => resolve(false));
  });
}
