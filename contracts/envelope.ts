import type { PendingGate, UnusedEvent } from "./gates.js";
import type { Json } from "./json.js";

export const ENVELOPE_SCHEMA = "agents-api/run-result/v1";

export const runStatuses = [
  "pending",
  "queued",
  "running",
  "cancelling",
  "cancelled",
  "succeeded",
  "failed",
  "skipped",
  "completed",
  "incomplete",
  "approval_required",
  "runtime_tool_pending",
  "budget_exceeded",
  "stalled",
  "interrupted",
] as const;

export type RunStatus = (typeof runStatuses)[number];

export type StepStatus = "pending" | "running" | "succeeded" | "failed" | "skipped" | "cancelled";

/** Points at something outside the envelope: a file, a URL, another run. */
export interface Ref {
  type?: string;
  label?: string;
  id?: string;
  url?: string;
  path?: string;
  mime_type?: string;
  sha256?: string;
  description?: string;
  [key: string]: unknown;
}

export interface LogEntry {
  level: "info" | "warn" | "error";
  message: string;
  at: string;
  step?: string;
}

/** Tokens that a step or a run has used. */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens?: number;
  cache_write_tokens?: number;
}

export interface ItemCounts {
  total: number;
  succeeded: number;
  failed: number;
  skipped?: number;
}

/** The `type` of the record of a fan-out's item. Only one that has failed outside its steps has a record. */
export const ITEM_RECORD = "item";

export interface StepRecord {
  /** The step's path. */
  id: string;
  /** The step's kind. */
  type: string;
  status: StepStatus;
  /** In wire form; one over 8 KiB is `{ preview, bytes }`. */
  output?: Json;
  started_at: string;
  ended_at?: string;
  error?: { code: string; message: string };
  status_detail?: string;
  attempts?: number;
  /** The output came from the resume cache. */
  cached?: boolean;
  /** The output came from the run that this one retries. */
  reused?: boolean;
  /** Of a `map` or a `pipeline`. */
  counts?: ItemCounts;
  /** A kind may add fields of its own. */
  [key: string]: unknown;
}

/** Why a run is stalled as `task_failing`. */
export interface TaskFailure {
  /** The workflow whose task fails: the root, or one of its children. */
  run_id: string;
  message: string;
}

export interface EnvelopeMetadata {
  /** The oldest open gates: in a root, of the whole run; in a child, its own. */
  pending?: PendingGate[];
  pending_count?: number;
  /** Of a root that has ended: the first and the last of the events that it held and never used. */
  unused_events?: UnusedEvent[];
  unused_events_count?: number;
  /** Present when gates are open and nothing else is under way. */
  parked?: true;
  /** Of a root: those that it was started with, and its workflow's own. */
  tags?: Record<string, string>;
  cost_usd?: number;
  usage?: Usage;
  /** Added by the client, to a run that is stalled as `task_failing`. */
  task_failure?: TaskFailure;
  /** In a run that `debounce` has skipped: the id of the run that went on in its place. */
  superseded_by?: string;
  /** Of a root: each time that it has been moved to another version, the earliest first. */
  upgrades?: { from?: string; to?: string; at: string }[];
  /** How many of this run's own steps have each status. */
  progress?: Partial<Record<StepStatus, number>>;
  /** How many entries were left out of each list, to keep the envelope small. Absent when none were. */
  omitted?: Partial<Record<"steps" | "logs" | "artifact_refs" | "evidence_refs" | "child_run_refs", number>>;
  /** After a failure or a cancellation: the paths of the steps that were undone, and those that could not be. */
  compensation?: {
    undone: string[];
    /** A child that was lost has one entry for all its steps, with `possibly`. A shard's has `items` too. */
    failed: { step: string; code: string; message: string; possibly?: true; items?: { from: number; to: number } }[];
    undone_count: number;
    failed_count: number;
  };
  [key: string]: unknown;
}

/** The one answer that every run gives, at any time. Plain JSON, with every key present. */
export interface Envelope<Output = unknown> {
  schema: typeof ENVELOPE_SCHEMA;
  version: 1;
  run_id: string;
  status: RunStatus;
  status_detail: string;
  outputs: { result?: Output; [key: string]: unknown };
  artifact_refs: Ref[];
  evidence_refs: Ref[];
  logs: LogEntry[];
  replay: { namespace?: string; workflow_id?: string; run_id?: string };
  provenance: { workflow_id?: string; perdure_version?: string; bundle_version?: string; [key: string]: unknown };
  timestamps: { started_at?: string; ended_at?: string; updated_at?: string };
  error: { code?: string; message?: string; data?: { step?: string; [key: string]: unknown } };
  cancellation: { requested_at?: string; reason?: string };
  metadata: EnvelopeMetadata;
  steps: StepRecord[];
  parent_run_id: string;
  child_run_refs: Ref[];
}
