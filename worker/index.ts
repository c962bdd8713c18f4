export type { Storage, StorageConfig } from "../storage/index.js";
export { type Config, defineConfig } from "./config.js";
export { createWorker, type Worker, type WorkerOptions } from "./create-worker.js";
