import { resolve } from "node:path";
import { DEFAULT_TASK_QUEUE } from "../contracts/wire.js";

export interface Settings {
  /** An absolute path. */
  home: string;
  taskQueue: string;
}

export function readSettings(): Settings {
  return {
    home: resolve(process.env.PERDURE_HOME || ".perdure"),
    taskQueue: process.env.PERDURE_TASK_QUEUE || DEFAULT_TASK_QUEUE,
  };
}
