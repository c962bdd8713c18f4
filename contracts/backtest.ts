// A backtest runs new code over a closed run's journal, in the caller's process, and dispatches nothing. client/backtest/
// reads the run into a `PastRun`, and worker/backtest/ has the interpreter follow that, and gives the verdict.
import type { Conversation } from "./agents/thread.js";
import type { Difference } from "./differences.js";
import type { Envelope, RunStatus } from "./envelope.js";
import type { Failure } from "./errors.js";
import type { FollowedEntry } from "./follow.js";
import { canonicalJson, defined, type Json, type JsonObject } from "./json.js";

export type Verdict = "same" | "changed" | "diverged" | "unreadable";

/** How a run, or an agent step, has ended. In a report, a large `output` is `{ preview, bytes }`. */
export interface Ended {
  status: RunStatus;
  output?: Json;
  error?: { code: string; message: string; step?: string };
  cost_usd?: number;
}

export function endedAs({ status, outputs, error: { code, message = "", data }, metadata }: Envelope): Ended {
  const error = code === undefined ? undefined : defined({ code, message, step: data?.step });
  return defined({ status, output: outputs.result as Json, error, cost_usd: metadata.cost_usd });
}

/** An agent step that has really been asked. One that the old run did not reach has no `before`. */
export interface AskedAgent {
  step: string;
  before?: Ended;
  after: Ended;
}

/** What the new code does with one past run. */
export interface RunVerdict {
  run_id: string;
  /** Absent if the run could not be read. */
  workflow_id?: string;
  verdict: Verdict;
  /** Why the verdict is not `same`. */
  reason?: string;
  /** The step that has no recorded result, or else the first that the change concerns. */
  step?: string;
  /** How that step's input differs, or else how the run's ending does. */
  differences?: Difference[];
  /** Of a run that has `changed`: the first of these that has. */
  change?: "status" | "output" | "error" | "calls" | "agents";
  before?: Ended;
  after?: Ended;
  /** The first of the recorded steps that the new code no longer takes. */
  unused_steps?: string[];
  /** What the new code needed that the old run did not record. A difference may be due to that, and not to the code. */
  unrecorded?: string[];
  agents?: AskedAgent[];
}

export interface BacktestReport {
  /** In the order in which they were chosen. */
  runs: RunVerdict[];
  /** With live agents: what the whole backtest has spent. */
  cost_usd?: number;
}

/** What a past run's histories have at one path. One with no `entry` had begun, and was cut short. */
export interface PastStep {
  entry?: FollowedEntry;
  /** Of its inputs. Where an old run lacks it, any inputs match. */
  hash?: string;
  /** Large ones are references to storage. */
  inputs?: Json;
  /** When its workflow saw it end. */
  at: number;
  failure?: Failure;
  /** It comes from the run that this one retried, or from before an upgrade, so the run may not have needed it. */
  inherited?: true;
}

/** All that a backtest needs of a closed run. */
export interface PastRun {
  id: string;
  workflow: string;
  startedAt: string;
  scheduledAt?: string;
  keySeed: string;
  /** Those of its first history. */
  args: unknown[];
  /** Another run has started it. */
  launched: boolean;
  ended: Ended;
  /** By the id of the root or a child: when it saw that it was cancelled, or had timed out. */
  cutAt: [workflowId: string, at: number][];
  /** By the keys of its journal. */
  steps: [key: string, step: PastStep][];
  /** The paths at which its children have failed. */
  failedAt: string[];
  /** By the path of each agent step: what its model calls cost, in billionths of a dollar. */
  spend: [path: string, nanoUsd: number][];
  /** By the path of each agent step that has a thread: the conversation that it found there. */
  threads: [path: string, found: Conversation][];
  /** What was read from outside as agent steps began, by {@link keyOfRequest}. */
  replies: [key: string, result: unknown][];
  /** Its selectors' random numbers can be drawn again. */
  seeded: boolean;
  /** What is known to be missing, whatever the new code asks for. */
  unrecorded: string[];
}

/** Names a request for an MCP server's tools, or for a prompt's files. */
export function keyOfRequest(op: string, request: unknown): string {
  const { timeoutMs: _, ...asked } = request as JsonObject;
  return `${op} ${canonicalJson(asked)}`;
}
