import type { Envelope, StepRecord } from "./envelope.js";
import type { PendingGate } from "./gates.js";

/** An agent step's path, and the name of its thread if it has one. */
type Speaker = { step: string; thread?: string };

/** One of an agent's calls. `step` is the agent's path, and `path` is the call's own, which its record and gate have. */
type CallName = Speaker & { at: string; path: string; id: string; tool: string };

/** What happens in a run. `step` is a path, and `at` is in ISO 8601. */
export type RunEventData<Output = unknown> =
  | { type: "step_started"; step: string; at: string; kind: string }
  /** The record has no `output`. */
  | { type: "step_ended"; step: string; at: string; record: StepRecord }
  /** The gate has no `value` and no `artifacts`. */
  | { type: "gate_opened"; step: string; at: string; gate: PendingGate }
  | { type: "gate_closed"; step: string; at: string }
  /** More of an agent's text. */
  | ({ type: "text"; text: string } & Speaker)
  /** All but the first `keep` UTF-16 units of the step's text is void. */
  | { type: "text_reset"; step: string; keep: number }
  /** With `include: ["reasoning"]`: more of what an agent's model thinks or comments beside its answer. */
  | ({ type: "reasoning"; text: string } & Speaker)
  /** With `include: ["tools"]`. `input` is the model's arguments, or their text if that is no JSON object. */
  | ({ type: "tool_call"; input: unknown } & CallName)
  /** With `include: ["tools"]`. It has the call's `output` as plain JSON, or else its `error`. */
  | ({ type: "tool_result"; output?: unknown; error?: { code: string; message: string } } & CallName)
  /** This many step events of the workflow `run_id` are no longer known. */
  | { type: "omitted"; run_id: string; count: number }
  | { type: "run_ended"; envelope: Envelope<Output> };

/** A stream that is given an event's `cursor` goes on with the event after it. */
export type RunEvent<Output = unknown> = RunEventData<Output> & { cursor: string };

export type GateEventData = Extract<RunEventData, { type: "gate_opened" | "gate_closed" }>;

/** Query, on a root or a child: a `RecentRequest`, giving a `Recent`. Old bundles keep answering to it. */
export const RECENT_QUERY = "perdure.recent";

export interface RecentRequest {
  /** In milliseconds of the workflow's own time. */
  since: number;
  /** How many gate events the caller has. */
  gates: number;
}

/**
 * A workflow's recent events. Step events are computed from its records, and so cost nothing until they are asked for.
 */
export interface Recent {
  /** Without outputs: those that have started or ended since, and the agents under way, in the order they started. */
  records: StepRecord[];
  /** How many starts and ends of steps the workflow has seen in all. */
  stepEvents: number;
  gates: GateEventData[];
  /** When this history started, if it goes on from another. That one has the starts of the steps that were under way. */
  resumedAt?: string;
  /** How much of the workflow's history this reflects. Absent if it has had no child. */
  historyLength?: number;
}
