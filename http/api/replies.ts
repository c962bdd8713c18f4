// What the routes answer, for the OpenAPI document. Later releases may add fields, so no object is closed.
import { z } from "zod";
import type { Delivery } from "../../client/answer.js";
import type { Cancellation } from "../../client/cancel.js";
import type { RunList } from "../../client/list.js";
import type { PauseReceipt } from "../../client/pause.js";
import type { Started } from "../../client/start.js";
import { ENVELOPE_SCHEMA, runStatuses } from "../../contracts/envelope.js";

const text = z.string().optional();
const names = z.array(z.string()).optional();
const time = z.iso.datetime();
const anyObject = z.looseObject({});
const cursor = text.describe("Present when there may be more. Give it back for the next page.");
const runName = z.looseObject({ id: z.string(), workflow: z.string() });

export const failure = z.looseObject({ error: z.looseObject({ code: z.string(), message: z.string(), step: text }) });

export const started = z.looseObject({
  runId: z.string(),
  created: z.boolean().describe("False when the run was there already, and the input was not used."),
}) satisfies z.ZodType<Started>;

export const receipt = z.looseObject({
  outcome: z.enum(["taken", "held", "queued", "duplicate", "refused"] satisfies Delivery["outcome"][]),
  step: text,
  reason: text,
  needed: z.int().optional().describe("How many more approvals the gate's quorum needs."),
  approved_by: names,
  restarted: z.boolean().optional(),
});

export const cancellation = z.looseObject({
  requested: z.boolean().describe("False when the run had ended already."),
}) satisfies z.ZodType<Cancellation>;

export const pauseReceipt = z.looseObject({
  outcome: z.enum(["taken", "unchanged", "ended", "queued"]),
}) satisfies z.ZodType<PauseReceipt>;

export const runList = z.looseObject({
  runs: z.array(
    z.looseObject({
      run_id: z.string(),
      workflow_id: z.string(),
      status: z.enum(runStatuses),
      status_detail: text,
      tags: z.record(z.string(), z.string()).optional(),
      retry_of: text,
      started_at: time,
      ended_at: time.optional(),
    }),
  ),
  cursor,
}) satisfies z.ZodType<RunList>;

const gate = z.looseObject({
  step: z.string(),
  kind: z.enum(["approval", "suspend"]),
  run_id: z.string().describe("The root, or the child that holds the gate."),
  since: time,
  deadline: time.optional(),
  prompt: text,
  approvers: names,
  exclude: names,
  quorum: z.int().optional(),
  approved_by: names,
  artifacts: z.unknown().optional(),
  value: z.unknown().optional(),
  on: names,
  key: text,
  reason: text,
});

export const pendingList = z.looseObject({
  gates: z.array(gate.extend({ run: runName })),
  unread: z.array(z.looseObject({ run: runName, reason: z.string() })).describe("Runs that may have further gates."),
  cursor,
});

export const envelope = z.looseObject({
  schema: z.literal(ENVELOPE_SCHEMA),
  run_id: z.string(),
  status: z.enum(runStatuses),
  status_detail: z.string(),
  outputs: z.looseObject({ result: z.unknown().optional() }),
  error: z.looseObject({ code: text, message: text }),
  steps: z.array(
    z.looseObject({ id: z.string(), type: z.string(), status: z.string(), output: z.unknown().optional() }),
  ),
  logs: z.array(z.looseObject({ level: z.string(), message: z.string(), at: time, step: text })),
  metadata: z.looseObject({ pending: z.array(gate).optional(), cost_usd: z.number().optional() }),
  timestamps: z.looseObject({ started_at: text, ended_at: text }),
  artifact_refs: z.array(anyObject),
  evidence_refs: z.array(anyObject),
  child_run_refs: z.array(anyObject),
});

export const transcript = z.looseObject({
  system: text,
  messages: z.array(z.looseObject({ id: z.string(), role: z.string(), content: z.unknown() })),
});
