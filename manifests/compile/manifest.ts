import type { Json, JsonObject } from "../../contracts/json.js";
import type { ApprovalMode } from "../../definition/approval.js";
import type { DriverCard } from "../../definition/driver.js";
import type { Tool } from "../../definition/tool.js";

// These types keep the field names of AIP-15, so that a problem can name its field as the file does.

export const END = "$end";

export interface ManifestRetry {
  max_attempts: number;
  backoff?: "fixed" | "exponential";
  initial_ms?: number;
}

interface Common {
  id: string;
  inputs?: JsonObject | string;
  outputs?: JsonObject;
  next?: string;
  approval?: ApprovalMode | "per-step";
  timeout_ms?: number;
  retry?: ManifestRetry;
  compensation?: string;
}

interface Kinds {
  tool: { tool: string; pinned_provider?: string };
  branch: { branches: { when: string | boolean; next: string }[]; default?: string };
  parallel: { branches: { id: string; steps: ManifestStep[]; next?: string }[] };
  suspend: { resume: { on: string[]; timeout_ms?: number; on_timeout?: string } };
  approval: {
    prompt: string;
    artifacts?: Json[];
    approvers: { role?: string; userId?: string }[];
    on_approve?: { next?: string };
    on_reject?: { next?: string };
    on_timeout?: string;
  };
  map: { over: string; parallelism?: number; steps: ManifestStep[] };
  loop: { while: string | boolean; max_iterations: number; steps: ManifestStep[] };
  subworkflow: { workflow: string };
  agent: {
    adapter?: string;
    prompt: string;
    system?: string;
    cwd?: string;
    tools?: string[];
    fallback?: string[];
    files?: Json;
    context?: Json;
    session_ref?: string;
    max_retries?: number;
    /** `result: true` is read as a mapping with no fields. */
    result?: { max_repairs?: number; verifier?: string; require_verified?: boolean };
    max_continuations?: number;
    max_output_tokens?: number;
    settings?: Json;
    prompt_cache?: boolean;
    policy?: { awaiting: "auto-allow" | "escalate" | "fail" };
    cacheable?: boolean;
  };
}

export type ManifestKind = keyof Kinds;
export type ManifestStep<Kind extends ManifestKind = ManifestKind> = {
  [K in Kind]: Common & Kinds[K] & { kind: K };
}[Kind];

/** Workspace paths, by the name that each file has under `_workflowFsRoot`. */
export type ManifestFiles = Record<string, { path: string; contentType?: string }>;

export interface Manifest {
  id: string;
  description: string;
  inputs: JsonObject;
  outputs: JsonObject;
  result?: JsonObject | string;
  steps: ManifestStep[];
  start?: string;
  approval?: ApprovalMode | "per-step";
  timeout_ms?: number;
  max_steps?: number;
  retry?: ManifestRetry;
  inputsFiles?: ManifestFiles;
  outputsFiles?: ManifestFiles;
}

export const DEFAULT_RUN_TIMEOUT_MS = 600_000;
export const DEFAULT_MAX_STEPS = 100;

/** A tool as data. Its schemas stay with its driver, which applies them to each call. */
export interface LinkedTool {
  tool: Omit<Tool, "inputSchema" | "outputSchema">;
  /** Its input as JSON Schema, for an agent to show its model. It is `null` if its schema has no such form. */
  input?: JsonObject | null;
  candidates: DriverCard[];
}

/** A project's valid manifests with the tools that they name, as plain JSON for the workflow bundle. */
export interface ManifestSet {
  v: 1;
  manifests: Manifest[];
  tools: LinkedTool[];
}
