import { operation } from "./operations.js";

/** A team's own activity or workflow, which workflow code calls directly. It is on a driver's card, so it is data. */
export interface TemporalTarget {
  taskQueue: string;
  activity?: string;
  workflow?: string;
  /** The fields of the input that become the arguments. */
  args?: readonly string[];
  heartbeatTimeoutMs?: number;
}

/** One attempt at a target. */
export interface PlainCall {
  target: TemporalTarget;
  /** The id of the activity, or of the child workflow. */
  id: string;
  args: unknown[];
  timeoutMs: number;
}

/** No handler runs it: the Temporal host schedules the target itself. */
export const runPlainCall = operation<PlainCall, unknown>("perdure.plain");

/** The memo of a child workflow that is a target, and so no part of the run's own work. */
export const PLAIN_MEMO = "perdure.plain";
