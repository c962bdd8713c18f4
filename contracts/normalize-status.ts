import { type RunStatus, runStatuses } from "./envelope.js";

export function isRunStatus(text: string): text is RunStatus {
  return (runStatuses as readonly string[]).includes(text);
}

/** Reads any producer's status. Only an empty one is taken for `running`: an unknown one must not look alive. */
export function normalizeStatus(value: unknown): RunStatus {
  if (value === null || value === undefined) return "running";
  if (typeof value !== "string") return "incomplete";
  const text = value.trim().toLowerCase();
  if (text === "") return "running";
  if (isRunStatus(text)) return text;
  if (text.startsWith("failed")) return "failed";
  if (text.startsWith("completed")) return "completed";
  if (text.startsWith("cancel")) return "cancelled";
  return text.startsWith("skipped") || text.endsWith("_skipped") ? "skipped" : "incomplete";
}
