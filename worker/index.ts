export { type PostgresSubmitterOptions, postgresSubmitter } from "../activities/graphs/postgres-submitter.js";
export type { Storage, StorageConfig } from "../storage/index.js";
export { type Config, defineConfig } from "./config.js";
export { createWorker, type Worker } from "./create-worker.js";
export type { WorkerOptions } from "./options.js";
export type { TelemetryOptions } from "./telemetry/options.js";
