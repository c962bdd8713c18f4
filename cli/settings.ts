import { resolve } from "node:path";
import { DEFAULT_TASK_QUEUE } from "../contracts/wire.js";

export interface CliSettings {
  /** An absolute path. */
  home: string;
  taskQueue: string;
}

export function readSettings(): CliSettings {
  return {
    home: resolve(process.env.PERDURE_HOME || ".perdure"),
    taskQueue: process.env.PERDURE_TASK_QUEUE || DEFAULT_TASK_QUEUE,
  };
}
