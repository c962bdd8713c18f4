import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { wire } from "../../contracts/wire.js";
import { findTemporal } from "./find-temporal.js";
import { freePorts, LOOPBACK } from "./ports.js";

export interface DevServerOptions {
  /** The SQLite file. Without one, all is lost when the server stops. */
  database?: string;
  /** The gRPC port, if it is free. */
  port?: number;
  /** Whether to serve the Web UI. */
  ui?: boolean;
  /** The Web UI's port, if it is free. */
  uiPort?: number;
  /** The `temporal` binary, where the caller has already found it. */
  binary?: string;
}

export interface DevServer {
  /** `127.0.0.1:<port>` */
  address: string;
  uiUrl?: string;
  pid: number;
  /** Settles when the process has ended, whatever ended it. */
  exited: Promise<void>;
  stop(): Promise<void>;
}

type Ports = Record<"grpc" | "ui" | "http", number>;

const START_TIMEOUT_MS = 90_000;
const ATTEMPTS = 3;

/** The defaults pace a cluster that many share. For one user they only add latency: about 70 ms to each step. */
const dynamicConfig = {
  "history.transferProcessorMaxPollRPS": 10_000,
  "history.timerProcessorMaxPollRPS": 1000,
  "system.enableActivityEagerExecution": true,
  "system.enableEagerWorkflowStart": true,
  "matching.numTaskqueueReadPartitions": 1,
  "matching.numTaskqueueWritePartitions": 1,
  "system.enableDeploymentVersions": true,
};

/** Starts Temporal's dev server on the loopback interface, as a child of this process, and waits until it serves. */
export async function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  const binary = options.binary ?? (await findTemporal());
  for (let attempt = 1; ; attempt++) {
    const ports = await freePorts({
      grpc: options.port ? [options.port] : [],
      ui: options.ui && options.uiPort ? [options.uiPort] : [],
      http: [],
    });
    try {
      return await launch(binary, options, ports);
    } catch (error) {
      // Another process can take a port between our look and the server's bind.
      if (attempt === ATTEMPTS || !/address already in use|only one usage/i.test(String(error))) throw error;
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
    ...Object.entries(dynamicConfig).map(([key, value]) => ["--dynamic-config-value", `${key}=${value}`]),
  ].flat();
}

async function launch(binary: string, options: DevServerOptions, ports: Ports): Promise<DevServer> {
  const child = spawn(binary, commandLine(options, ports), { stdio: ["ignore", "ignore", "pipe"], windowsHide: true });
  let lastWords = "";
  const hear = (text: unknown): void => {
    lastWords = `${lastWords}${text}`.slice(-2000);
  };
  child.stderr.setEncoding("utf8").on("data", hear);
  child.on("error", hear);

  let running = true;
  const exited = new Promise<void>((resolve) => child.on("close", () => resolve())).then(() => {
    running = false;
  });
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL");
    await exited;
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await serves(ports))) {
    if (!running || Date.now() > deadline) {
      const what = running ? `was not ready after ${START_TIMEOUT_MS / 1000} s` : "stopped while starting";
      await stop();
      throw new Error(`Temporal's dev server (${binary}) ${what}: ${lastWords.trim() || "it printed nothing"}`);
    }
    await sleep(20);
  }
  const uiUrl = options.ui ? `http://${LOOPBACK}:${ports.ui}` : undefined;
  return { address: `${LOOPBACK}:${ports.grpc}`, uiUrl, pid: child.pid as number, exited, stop };
}

/** Asks through the HTTP API, which spares us loading a gRPC client. */
async function serves(ports: Ports): Promise<boolean> {
  try {
    const url = `http://${LOOPBACK}:${ports.http}/api/v1/namespaces/default`;
    const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
    await response.arrayBuffer();
    return response.ok;
  } catch {
    return false;
  }
}
