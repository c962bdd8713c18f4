// The arguments, results and messages that pass between the workflows of one run. All of them run the same bundle, but
// these shapes are in histories too, which `checkReplay` replays on later code: keep the names of their fields.

import type { Budget } from "../../contracts/agents/budget.js";
import type { Envelope, EnvelopeMetadata, ItemCounts } from "../../contracts/envelope.js";
import type { Environment } from "../../contracts/environment.js";
import type { Failure } from "../../contracts/errors.js";
import type { Following } from "../../contracts/follow.js";
import type { Answer, PendingGate, Receipt } from "../../contracts/gates.js";
import type { Continuation } from "../../contracts/graphs/graph.js";
import { isRecord, type Json } from "../../contracts/json.js";
import type { RunOptions } from "../../contracts/run-options.js";
import type { VerdictMessage } from "../../contracts/semaphore.js";
import type { Spend } from "../../contracts/spend.js";
import type { Encoded } from "../../contracts/values.js";
import type { CapDecision, CapReply, CapRequest } from "../agents/cap-approval.js";
import type { PackedPosition } from "../checkpoints/position.js";
import type { SavedRecords } from "../execution/records.js";
import type { Closing } from "../gates/hook.js";
import type { Standing } from "../gates/quorum.js";
import type { LaunchMessage } from "../graphs/launch.js";
import type { PackedSites } from "./pack.js";

/** What every workflow of a run knows of its root. */
export interface Run {
  id: string;
  /** The id of the exported workflow at which addresses start. */
  workflow: string;
  startedAt: string;
  scheduledAt?: string;
  options: RunOptions;
  environment: Environment;
  /** Makes idempotency keys differ between two runs, even if they share an id. */
  keySeed: string;
  /** In a detached run: the budget of the run that launched it, if that has one. */
  budget?: Budget;
  /** Present once an approver has decided on the cap, in the root and in the workflows that have heard of that. */
  cap?: CapDecision;
  /** How many graphs in a row have started the workflow again, to make this run. */
  reinvocations?: number;
  follows?: Following;
  /** Present if the run is only walked, to find out what it would do with this journal. */
  plan?: { journal: string };
}

/** A graph that its step has checked. */
export interface GraphWork {
  type: "graph";
  graph: Encoded;
  submitterId: string;
  continuation: Continuation;
}

/** Some consecutive items of a fan-out. */
export interface ItemRange {
  from: number;
  items: Json[];
  /** By index: how many equal items come before this one. It is present only in a run with a cache. */
  repeats?: Record<number, number>;
  shardSize: number;
  /** The size of the whole step's window. */
  window: number;
  /** The slots that the range starts with. */
  slots: number;
  /** Later items wait for slots, so the child must return each slot that it no longer needs. */
  returnsSlots: boolean;
  /** The step has other shards, which must be told at once of a failure in this one. */
  shared?: boolean;
  /** Under `maxFailures`: how many of the step's other items were known to have failed when this range started. */
  failedBefore?: number;
  /** The step did not end well in the run that is being retried, so its items that failed there are tried again. */
  retriesFailed?: true;
}

/** How far a subworkflow had come when it made way for its root's checkpoint. Another child goes on from there. */
export interface Resumption {
  /** Counts the children that run the subworkflow, from 1. This is the number of the next. */
  part: number;
  position: PackedPosition;
  startedAt: number;
  records: SavedRecords;
  /** It has a `finally` to run, or compensations to hand over, so even a cancellation needs another child. */
  mustClose?: true;
  /** The paths under which it has run inherited compensations. */
  undone?: string[];
  /** It has been cancelled since it made way. */
  cancelled?: true;
}

export type Work =
  | { type: "workflow"; resume?: Resumption }
  | { type: "step" }
  | GraphWork
  | { type: "items"; range: ItemRange }
  | { type: "steps" | "iterations"; from: number }
  | { type: "stages"; from: number; prev: Encoded; ids: readonly string[] }
  | { type: "undo"; entries: Encoded };

/** A child's one argument: the work to do, and the site at which to do it. */
export interface ChildArgs {
  $perdure: "task";
  run: Run;
  /** The ids of the workflows above the child, from the root down to its parent. */
  lineage: string[];
  site: PackedSites;
  work: Work;
  /** The child sends no reports of progress, because its parent has too many children to take them. */
  hushed?: true;
  /** The run was paused when the child was started. */
  paused?: true;
  /** An upgrade held the run when the child was started. */
  held?: true;
}

export const isChildArgs = (value: unknown): value is ChildArgs => isRecord(value) && value.$perdure === "task";

/** What a child hands back, whether it succeeded, failed or was cancelled. */
export interface Outcome {
  status: "succeeded" | "failed" | "cancelled";
  error?: Failure;
  value?: Encoded;
  /** The `value` or the `error` is that of an `end` step. */
  ended?: true;
  /** From a segment: the bindings that it has made, and the position at which the next segment starts. */
  bindings?: [string, Encoded][];
  next?: number;
  /** The segment has found that there is work at `next`. */
  more?: true;
  /** From a subworkflow that has not ended, in place of a value. */
  resume?: Resumption;
  /** The compensations that the child's steps have left. */
  undo?: Encoded;
  compensation?: EnvelopeMetadata["compensation"];
  /** The paths under which it has run inherited compensations. */
  undone?: string[];
  /** In a plan: what the child has found. */
  findings?: Encoded;
  progress: ChildProgress;
}

/** A compact envelope, so that a closed child reads like any run, and the outcome. */
export type ChildResult = Envelope & { outcome: Outcome };

/** A child's totals so far. */
export interface ChildProgress {
  counts?: ItemCounts;
  spend?: Spend;
  /** The child, and all below it, waits only for gates. */
  parked?: boolean;
  /** A fan-out in it has stopped at the run's cap. */
  budgetStop?: Failure;
  /** Under `maxFailures`: why the latest of its items failed. */
  latestFailure?: string;
}

export type ParentMessage =
  | { type: "progress"; from: string; progress: ChildProgress; slots?: number }
  /** The child has failed, and will close once its work in flight has stopped. */
  | { type: "failing"; from: string; error: Failure }
  /** A cancelled workflow has no result in Temporal, so a child sends its result in this message before it closes. */
  | { type: "result"; from: string; result: ChildResult };

export type Refusal = { key?: string; ticket?: number; step?: string; kind: Answer["kind"]; reason: string };

/** A gate's `key` is unique in the run, which its path is not. A `ticket` names an answer that the root has routed. */
type GateMessage =
  | { type: "opened"; key: string; gate: PendingGate; lineage: string[] }
  /** An approval has been counted toward a quorum, or passed over as a repeat, and the gate stays open. */
  | { type: "counted"; key: string; ticket?: number; standing: Standing; receipt: Receipt }
  | { type: "closed"; key: string; ticket?: number; closing?: Closing; standing?: Standing }
  | ({ type: "refused" } & Refusal)
  /**
   * A child has closed without a result, so its gates are gone. Unless `alone` is set, so are those of its children.
   */
  | { type: "lost"; runId: string; alone?: boolean }
  /** A signal that was sent to a child. */
  | { type: "forwarded"; answer: Answer };

/** After an upgrade: the step or the item at `path` has ended, and will ask for nothing that was carried inside it. */
type Passed = { type: "passed"; path: string };

export type RootMessage = GateMessage | LaunchMessage | CapRequest | Passed;

/** From a parent to a shard: more of the shard's items may start. */
export type SlotsMessage = { type: "slots"; slots: number };

/** From a parent to a subworkflow: stop between two steps, and hand back a {@link Resumption}. */
type MakeWay = { type: "make_way" };

/** From a parent to its children: the run has been paused or held, or goes on. */
type PauseMessage = { type: "pause"; paused: boolean } | { type: "hold"; held: boolean };

/** From the root to the workflow that holds a gate. */
export type RoutedAnswer = { type: "answer"; key: string; ticket: number; answer: Answer };

export type RunMessage =
  ParentMessage | RootMessage | SlotsMessage | MakeWay | PauseMessage | RoutedAnswer | CapReply | VerdictMessage;
