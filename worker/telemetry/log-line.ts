import type { LogEntry } from "@temporalio/worker";
import { messageOf } from "../../contracts/errors.js";
import { storageErrorIn } from "../../storage/index.js";
import type { LogFormat } from "./options.js";

/** The SDK's attributes that say where an entry comes from. Its others may hold a task's token or a payload. */
const fields = {
  workflowId: "run_id",
  workflowType: "workflow",
  activityType: "activity",
  taskQueue: "task_queue",
  namespace: "namespace",
  sdkComponent: "source",
};

export function logLine(format: LogFormat, { level, message, meta }: Omit<LogEntry, "timestampNanos">): string {
  const cause = storageErrorIn(meta?.error) ?? meta?.error ?? meta?.failure;
  const error = cause ? messageOf(cause) : undefined;
  if (format === "text") {
    const run = meta?.workflowId === undefined ? "" : ` (run ${JSON.stringify(meta.workflowId)})`;
    return `${level.toLowerCase()}: ${message}${run}${error === undefined ? "" : `: ${error}`}\n`;
  }
  const known = Object.entries(fields).flatMap(([key, name]) => (meta?.[key] ? [[name, String(meta[key])]] : []));
  const time = new Date().toISOString();
  return `${JSON.stringify({ time, level: level.toLowerCase(), message, ...Object.fromEntries(known), error })}\n`;
}
