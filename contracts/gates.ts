import { senderProblem } from "./approvers.js";
import { isRecord, type Json } from "./json.js";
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

export type Answer = ({ kind: "approval" } & Decision) | ({ kind: "suspend" } & ResumeEvent);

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
  decision?: Decision;
  resumed?: ResumeEvent;
  /** What the hook gave when the gate opened. Absent if that call failed. */
  opened?: Opened;
}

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
export function readAnswer(kind: Answer["kind"], raw: unknown): Checked<Answer> {
  const { required, example } = shapes[kind];
  const fields: Record<string, Field> = shapes[kind].fields;
  if (!isRecord(raw)) return { problem: `expected an object such as ${example}, but got ${describeValue(raw)}` };

  const answer: Record<string, unknown> = { kind };
  for (const [key, value] of Object.entries(raw)) {
    const type = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (type === undefined) {
      return { problem: `${describeValue(key)} is not one of its fields: ${listChoices(Object.keys(fields))}` };
    }
    if (value === undefined || (value === null && key !== "payload")) continue;
    if (type === "any" || typeof value === type) answer[key] = value;
    else if (type === "name" && (typeof value === "string" || typeof value === "number")) answer[key] = String(value);
    else return { problem: `"${key}" must be a ${type === "name" ? "string" : type}, but is ${describeValue(value)}` };
  }
  if (!(required in answer)) return { problem: `"${required}" is missing, as in ${example}` };
  return { value: answer as unknown as Answer };
}

/** Why this gate cannot take this answer, or `undefined` if it can, schemas aside. */
export function mismatch(gate: PendingGate, answer: Answer): string | undefined {
  if (gate.kind !== answer.kind) {
    return gate.kind === "approval" ? "it waits for a decision, not an event" : "it waits for an event, not a decision";
  }
  if (answer.kind === "approval") return senderProblem(gate, answer);
  if (!gate.on?.includes(answer.event)) return `it listens for: ${listChoices(gate.on ?? [])}`;
  if (gate.key !== undefined && gate.key !== answer.key) return `it waits for the key ${JSON.stringify(gate.key)}`;
  return undefined;
}
