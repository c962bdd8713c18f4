import { roleAt, senderProblem } from "./approvers.js";
import { defined, isRecord, type Json } from "./json.js";
import type { Checked } from "./schema.js";
import { describeValue, listChoices } from "./text.js";

/** An entry of `metadata.pending`. Values are in wire form. */
export interface PendingGate {
  /** The full path. */
  step: string;
  kind: "approval" | "suspend";
  /** The workflow that holds the gate: the root, or one of its children. */
  run_id: string;
  since: string;
  deadline?: string;
  prompt?: string;
  approvers?: string[];
  /** These people may not decide. */
  exclude?: string[];
  /** How many different people must approve. */
  quorum?: number;
  /** With a `quorum`: who has approved the `value` as it now stands. */
  approved_by?: string[];
  artifacts?: Json;
  value?: Json;
  on?: string[];
  key?: string;
  /** Why Perdure itself opened the gate, such as `outcome_unknown`. */
  reason?: string;
}

/** The argument of the signal `approve`. */
export interface Decision {
  approved: boolean;
  step?: string;
  who?: string;
  role?: string;
  note?: string;
  value?: Json;
}

/** The argument of the signal `resume`. */
export interface ResumeEvent {
  event: string;
  step?: string;
  key?: string;
  payload?: Json;
  /** A second event with the same id is dropped. */
  id?: string;
}

/** An entry of `metadata.unused_events`. A large payload is given as `{ preview, bytes }`. */
export interface UnusedEvent extends ResumeEvent {
  /** Why no step has used it. */
  reason: string;
}

/** What has checked a decision's `who` and `role`: the HTTP handler's `authenticate`, or an approval link's signature. */
export type Voucher = "handler" | "link";

/**
 * What the HTTP handler adds to a decision. It is the second argument of the signal or the update, which an older bundle
 * ignores, whereas that would refuse a decision with a field that it does not know.
 */
export interface Vouching {
  vouched_by: Voucher;
  /** All the person's roles. The gate, which may not have opened yet, takes the one that it lists. */
  roles?: readonly string[];
  /** The `since` of the gate that the person was shown. Another gate at that path refuses the decision. */
  since?: string;
}

export type Answer = ({ kind: "approval" } & Decision & Partial<Vouching>) | ({ kind: "suspend" } & ResumeEvent);

/** What became of an answer. A held one waits for its gate to open. */
export type Receipt =
  | {
      outcome: "taken";
      step: string;
      /** Present if the approval counts, but the gate stays open: how many more its `quorum` needs. */
      needed?: number;
      /** With `needed`: who has approved so far. */
      approved_by?: string[];
      /** With `needed`: the approval has changed the value, so earlier ones no longer count. */
      restarted?: boolean;
    }
  | { outcome: "held" }
  | { outcome: "refused" | "duplicate"; reason: string };

/** The input of a workflow's `gateHook`. */
export interface GateEvent<Opened = unknown> {
  event: "opened" | "closed";
  /** The root, to which answers go. */
  run: { id: string; workflow: string };
  gate: PendingGate;
  /** Of a gate that has closed. */
  outcome?: "approved" | "rejected" | "resumed" | "timeout" | "cancelled";
  decision?: Decision & { vouched_by?: Voucher };
  resumed?: ResumeEvent;
  /** What the hook gave when the gate opened. Absent if that call failed. */
  opened?: Opened;
}

/** The key in `globalThis` of an `AsyncLocalStorage`, which has the {@link GateEvent} while a hook's driver runs. */
export const HOOK_EVENT = Symbol.for("perdure.hookEvent");

type Field = "boolean" | "string" | "name" | "any";

const shapes = {
  approval: {
    required: "approved",
    fields: { approved: "boolean", step: "string", who: "string", role: "string", note: "string", value: "any" },
    example: '{ "approved": true }',
  },
  suspend: {
    required: "event",
    fields: { event: "string", step: "string", key: "name", payload: "any", id: "name" },
    example: '{ "event": "paid" }',
  },
} as const satisfies Record<string, { required: string; fields: Record<string, Field>; example: string }>;

/**
 * Reads the argument of `approve` or `resume`. An unknown key is refused, since a misspelt `step` would send the
 * answer to another gate. `null` counts as absent, because other SDKs write it for a field that was not set.
 */
export function readAnswer(kind: Answer["kind"], raw: unknown, vouching?: unknown): Checked<Answer> {
  const { required, example } = shapes[kind];
  const fields: Record<string, Field> = shapes[kind].fields;
  if (!isRecord(raw)) return { problem: `expected an object such as ${example}, but got ${describeValue(raw)}` };

  const answer: Record<string, unknown> = { kind };
  for (const [key, value] of Object.entries(raw)) {
    if (value === undefined || (value === null && !(kind === "suspend" && key === "payload"))) continue;
    const type = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (type === undefined) {
      return { problem: `${describeValue(key)} is not one of its fields: ${listChoices(Object.keys(fields))}` };
    }
    if (type === "any" || typeof value === type) answer[key] = value;
    else if (type === "name" && (typeof value === "string" || typeof value === "number")) answer[key] = String(value);
    else return { problem: `"${key}" must be a ${type === "name" ? "string" : type}, but is ${describeValue(value)}` };
  }
  if (!(required in answer)) return { problem: `"${required}" is missing, as in ${example}` };
  return { value: { ...answer, ...(kind === "approval" && readVouching(vouching)) } as unknown as Answer };
}

function readVouching(raw: unknown): Vouching | undefined {
  if (!isRecord(raw) || (raw.vouched_by !== "handler" && raw.vouched_by !== "link")) return undefined;
  const roles = Array.isArray(raw.roles) ? raw.roles.filter((role) => typeof role === "string") : undefined;
  return defined({ vouched_by: raw.vouched_by, roles, since: typeof raw.since === "string" ? raw.since : undefined });
}

/** Returns an answer as this gate records it: with one `role`, and without what only served to find the gate. */
export function asTakenAt(gate: PendingGate, answer: Answer): Answer {
  if (answer.kind !== "approval" || answer.vouched_by === undefined) return answer;
  const { roles, since: _, ...decision } = answer;
  return defined({ ...decision, role: roleAt(gate, roles) ?? decision.role });
}

/** Returns the line that the run's log has for a decision which the handler has vouched for. */
export function describeVouched(answer: Answer): string | undefined {
  if (answer.kind !== "approval" || answer.vouched_by === undefined) return undefined;
  const { approved, who, role, vouched_by } = answer;
  const person = `${JSON.stringify(who)}${role === undefined ? "" : ` as ${JSON.stringify(role)}`}`;
  const voucher = vouched_by === "link" ? "an approval link" : "the HTTP handler";
  return `${approved ? "approved" : "rejected"} by ${person}, for whom ${voucher} vouched`;
}

/** Why this gate cannot take this answer, or `undefined` if it can, schemas aside. */
export function mismatch(gate: PendingGate, answer: Answer): string | undefined {
  if (gate.kind !== answer.kind) {
    return gate.kind === "approval" ? "it waits for a decision, not an event" : "it waits for an event, not a decision";
  }
  if (answer.kind === "approval") {
    if (answer.since !== undefined && answer.since !== gate.since) return "the gate has closed";
    return senderProblem(gate, asTakenAt(gate, answer) as Decision);
  }
  if (!gate.on?.includes(answer.event)) return `it listens for: ${listChoices(gate.on ?? [])}`;
  if (gate.key !== undefined && gate.key !== answer.key) return `it waits for the key ${JSON.stringify(gate.key)}`;
  return undefined;
}
