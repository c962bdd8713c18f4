import { ENVELOPE_SCHEMA, type Envelope } from "../contracts/envelope.js";
import type { PendingGate } from "../contracts/gates.js";
import { defined, type Json } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { runStatus } from "../contracts/run-status.js";
import { NANO_PER_USD, noSpend } from "../contracts/spend.js";
import { clip } from "../contracts/text.js";
import { wireBytes } from "../contracts/values.js";
import type { Execution } from "./execution/execution.js";
import { valueOrPreview } from "./execution/preview.js";
import { isoTime } from "./execution/records.js";

/** What each part may take, in bytes. With the largest output, a whole envelope stays within Temporal's 2 MiB. */
const sizes = {
  whole: { records: limits.records, steps: 300_000, logs: 100_000, refs: 150_000, children: 100_000, gates: 400_000 },
  /** The envelope in a child's result, from which its parent takes logs and refs. */
  child: { records: 40, steps: 8_000, logs: 50_000, refs: 150_000, children: 3_000, gates: 0 },
  memo: { records: 40, steps: 8_000, logs: 4_000, refs: 4_000, children: 3_000, gates: 0 },
};

export function statusOf(execution: Execution, gates = execution.openGates()): ReturnType<typeof runStatus> {
  const { ending, cancelRequestedAt } = execution.lifecycle;
  const openApprovals = gates.filter(({ kind }) => kind === "approval").length;
  return runStatus({
    ended: ending && { status: ending.status, code: ending.error?.code },
    cancelRequested: cancelRequestedAt !== undefined,
    queued: execution.queued,
    paused: execution.pause.paused,
    openApprovals,
    openSuspends: gates.length - openApprovals,
    working: execution.working,
  });
}

/** Lists the oldest gates. After `bytes`, each is shortened; the query for a single gate still returns it whole. */
function listGates(gates: PendingGate[], bytes: number): PendingGate[] {
  const shrink = (wire?: Json): Json | undefined =>
    wire === undefined ? wire : valueOrPreview({ wire, bytes: wireBytes(wire) }, 100);
  let room = bytes;
  return gates.slice(0, limits.listedGates).map((gate) => {
    room -= wireBytes(gate as unknown as Json);
    if (room >= 0) return gate;
    return defined({
      ...gate,
      prompt: gate.prompt && clip(gate.prompt, 120),
      value: shrink(gate.value),
      artifacts: undefined,
    });
  });
}

/**
 * Computes a workflow's envelope from its state. Nothing else builds one, so it is the same in a query and a result.
 */
export function projectEnvelope(execution: Execution, size: keyof typeof sizes = "whole"): Envelope {
  const { host, run, records, totals } = execution;
  const { ending, updatedAt, cancelRequestedAt, cancelReason } = execution.lifecycle;
  const gates = execution.openGates();
  const room = sizes[size];
  const { status, detail } = statusOf(execution, gates);
  const { spend = noSpend() } = totals.progress;
  const steps = records.project(room.records, room.steps);
  const logs = totals.logs.project(room.logs);
  const artifacts = totals.artifacts.project(room.refs);
  const evidence = totals.evidence.project(room.refs);
  const children = execution.children.refs.project(room.children);
  const omitted = Object.entries({
    steps: records.total - steps.length,
    logs: logs.omitted,
    artifact_refs: artifacts.omitted,
    evidence_refs: evidence.omitted,
    child_run_refs: children.omitted,
  }).filter(([, count]) => count > 0);
  const { error, output } = ending ?? {};

  return {
    // It must stay first, since storage/placement.ts recognises an envelope by its first bytes.
    schema: ENVELOPE_SCHEMA,
    version: 1,
    run_id: host.runId,
    status,
    status_detail: detail,
    outputs: output === undefined ? {} : { result: output.wire },
    artifact_refs: artifacts.entries,
    evidence_refs: evidence.entries,
    logs: logs.entries,
    replay: host.replay,
    provenance: defined({
      workflow_id: execution.workflowId,
      perdure_version: run.environment.perdureVersion,
      bundle_version: run.environment.bundleVersion,
    }),
    timestamps: defined({
      started_at: isoTime(execution.startedAt),
      ended_at: ending && isoTime(ending.at),
      updated_at: isoTime(ending?.at ?? updatedAt),
    }),
    error:
      error === undefined
        ? {}
        : { code: error.code, message: error.message, data: defined({ step: error.step, ...error.data }) },
    cancellation:
      cancelRequestedAt === undefined
        ? {}
        : defined({ requested_at: isoTime(cancelRequestedAt), reason: cancelReason }),
    metadata: defined({
      pending: listGates(gates, room.gates),
      pending_count: gates.length,
      parked: (ending === undefined && gates.length > 0 && !execution.working) || undefined,
      cost_usd: spend.nanoUsd / NANO_PER_USD,
      usage: spend.usage,
      progress: { ...records.counts },

      compensation: totals.compensation,
      omitted: omitted.length === 0 ? undefined : Object.fromEntries(omitted),
      ...execution.metadata,
    }),
    steps,
    parent_run_id: execution.lineage.at(-1) ?? "",
    child_run_refs: children.entries,
  };
}
