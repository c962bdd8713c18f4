import { digest } from "../text.js";
import type { Continuation, GraphOutcome } from "./graph.js";

/** How long a graph that has ended waits for its submitter to park. */
export const GRACE_MS = 300_000;

/** An outcome that nobody has claimed by now is stale, and is not delivered. */
const EXPIRY_MS = 24 * 3_600_000;

/**
 * Whether writing to the submitter would last. One that is still `Running` is about to park, and would overwrite the
 * cost and miss its waking. It may also have died, which looks the same, so the wait has an end.
 */
export function isSubmittingRunReady(runStatus: string, settledForMs: number): boolean {
  return !(runStatus === "Running" && settledForMs <= GRACE_MS);
}

export const markers = ["delivered", "expired", "cancelled"] as const;

/** What was decided about an outcome's delivery. The first to be claimed stands. */
export type Marker = (typeof markers)[number];

export function markerFor(status: GraphOutcome["status"], settledForMs: number): Marker {
  return status === "cancelled" ? "cancelled" : settledForMs > EXPIRY_MS ? "expired" : "delivered";
}

/** A graph that has ended, as its submitter hears of it. It is the same in every call. */
export interface Settlement {
  submitterId: string;
  graphId: string;
  /** Names this settlement, and no other. */
  idempotencyKey: string;
  status: GraphOutcome["status"];
  continuation: Continuation;
  costUsd: number;
  /** When the graph ended, in ISO 8601. */
  settledAt: string;
}

/** Returns the `idempotencyKey` of the graph with this id, in a run with this key seed. */
export const settlementKey = (keySeed: string, graphId: string): string =>
  digest(`${keySeed}\n${graphId}`) + digest(`${graphId}\n${keySeed}`);

/** A submitter that its graph's settlement has not moved on, and that graph. */
export type Abandoned = Pick<Settlement, "submitterId" | "graphId" | "settledAt">;

/** Whoever submits graphs, as settlement sees them. Any call may be repeated, and must then do no harm. */
export interface Submitter<Outcome = GraphOutcome> {
  /** `Running`, `Paused`, or any other word. `undefined` if there is no such submitter. */
  readStatus(settlement: Settlement): Promise<string | undefined>;
  /** Sets this graph's share of the submitter's cost. It never adds. */
  assignCost(settlement: Settlement): Promise<void>;
  /** Moves the submitter on if it is `Paused`, and otherwise leaves it. */
  wake(settlement: Settlement): Promise<void>;
  /** Sets the marker unless one is set, and returns the one that stands. */
  claim(settlement: Settlement, marker: Marker): Promise<Marker>;
  /** Acts once for each `idempotencyKey`. */
  deliver(settlement: Settlement, outcome: Outcome): Promise<void>;

  /** For `perdure reconcile`: those that were still `Running` when their graph gave up waiting, and are so now. */
  listAbandoned?(): Promise<Abandoned[]>;
  /** For `perdure reconcile --apply`. Returns false if the submitter is no longer abandoned. */
  failAbandoned?(abandoned: Abandoned, reason: string): Promise<boolean>;
  /** For `perdure reconcile`: those that are `Paused`, although the last graph that has settled was to wake them. */
  listLeftPaused?(): Promise<Abandoned[]>;
  /** For `perdure reconcile --apply`. Returns false if it leaves the submitter as it is. */
  wakeAgain?(left: Abandoned, reason: string): Promise<boolean>;
  /** For `perdure reconcile`: whether a marker has been claimed for this settlement. */
  isSettled?(settlement: Settlement): Promise<boolean>;
}

/** `metadata.settlement` of a graph's envelope. */
export interface SettlementReport {
  /** `waiting` is for the submitter to pause. `failed` means that the submitter could not be written to. */
  state: "pending" | "waiting" | "settling" | "failed" | Marker;
  graph_status?: GraphOutcome["status"];
  settled_at?: string;
  /** As it was last read. */
  submitter_status?: string;
  /** The grace period ran out. */
  overdue?: true;
  passes?: number;
  /** Why the last pass did not finish. */
  error?: string;
}
