// Finds the Temporal server from variables and files. Workers and clients share this, so that they find the same one.

import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type ClientConnectConfig, loadClientConnectConfig } from "@temporalio/envconfig";
import { messageOf, RunError } from "../contracts/errors.js";
import { DEFAULT_TASK_QUEUE } from "../contracts/wire.js";
import { parseRunningServer, RUNNING_SERVER_FILE, SERVER_FOLDER } from "./running-server.js";

export interface ProjectSettings {
  /** An absolute path. */
  home: string;
  taskQueue: string;
}

/** Returns the home and the task queue: as given, or else from their variables, or else the defaults. */
export function readSettings({ home, taskQueue }: Partial<ProjectSettings> = {}): ProjectSettings {
  return {
    home: resolve(home ?? (process.env.PERDURE_HOME || ".perdure")),
    taskQueue: taskQueue ?? (process.env.PERDURE_TASK_QUEUE || DEFAULT_TASK_QUEUE),
  };
}

/** Temporal's own settings: its variables, and the profile in its config file. */
export function readConnectConfig(): ClientConnectConfig {
  try {
    return loadClientConnectConfig();
  } catch (error) {
    // A TOML error goes on to quote the file, which may hold an API key.
    const [problem] = messageOf(error).split("\n");
    throw new RunError("input_invalid", `Temporal's connection settings cannot be read: ${problem}`);
  }
}

/** The configured server, or else the embedded one that runs under `home`, or else Temporal's default. */
export function findServer(home: string): ClientConnectConfig["connectionOptions"] {
  const { connectionOptions } = readConnectConfig();
  return { ...connectionOptions, address: connectionOptions.address || embeddedAddress(home) };
}

function embeddedAddress(home: string): string | undefined {
  try {
    const server = parseRunningServer(readFileSync(join(home, SERVER_FOLDER, RUNNING_SERVER_FILE), "utf8"));
    // A crash leaves the file behind. Signal 0 sends nothing, and throws if there is no such process.
    return server && process.kill(server.pid, 0) ? server.address : undefined;
  } catch {
    return undefined;
  }
}
