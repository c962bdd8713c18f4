import type { RunStatus } from "./envelope.js";
import { ENVELOPE_SCHEMA, type Envelope, type LogEntry, type Ref, runStatuses, type StepRecord } from "./envelope.js";
import { isRecord } from "./json.js";

const trimmedRefKeys = new Set(["type", "label", "id", "url", "path", "mime_type", "sha256", "description"]);

const text = (value: unknown): string =>
  typeof value === "string" ? value : typeof value === "number" ? String(value) : "";

const map = (value: unknown): Record<string, unknown> => (isRecord(value) ? { ...value } : {});

const maps = <T>(value: unknown): T[] =>
  Array.isArray(value) ? value.filter((entry) => isRecord(entry) && Object.keys(entry).length > 0) : [];

const refs = (value: unknown): Ref[] =>
  maps<Ref>(value).map((ref) =>
    Object.fromEntries(
      Object.entries(ref).map(([key, field]) => [
        key,
        trimmedRefKeys.has(key) && typeof field === "string" ? field.trim() : field,
      ]),
    ),
  );

/** Reads an envelope from any producer, giving every key, in order. */
export function normalizeEnvelope(value: unknown): Envelope {
  const raw = map(value);
  const rawStatus = text(raw.status);
  const plainStatus = rawStatus.trim().toLowerCase();
  return {
    schema: ENVELOPE_SCHEMA,
    version: 1,
    run_id: text(raw.run_id),
    status: normalizeStatus(raw.status),
    status_detail: text(raw.status_detail) || (plainStatus === "" || isRunStatus(plainStatus) ? "" : rawStatus),
    outputs: map(raw.outputs ?? raw.output),
    artifact_refs: refs(raw.artifact_refs),
    evidence_refs: refs(raw.evidence_refs),
    logs: maps<LogEntry>(raw.logs),
    replay: map(raw.replay),
    provenance: map(raw.provenance),
    timestamps: map(raw.timestamps),
    error: map(raw.error),
    cancellation: map(raw.cancellation),
    metadata: map(raw.metadata),
    steps: maps<StepRecord>(raw.steps),
    parent_run_id: text(raw.parent_run_id),
    child_run_refs: refs(raw.child_run_refs),
  };
}

function isRunStatus(text: string): text is RunStatus {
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
