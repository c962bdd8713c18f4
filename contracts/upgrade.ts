// An upgrade moves an open run to the current version. The client holds the run still, reads how each of its workflows
// stands, and makes a journal of that and of their histories. A plan runs the new code over that journal. The root then
// continues as new on the new code, which ends its children, and [follows](follow.ts) the journal until it has caught up.
//
// The root's continuing is the one change, so a crash leaves the run on the old code or on the new. A hold has a lease,
// so a run whose client has died goes on by itself.
//
// The client, the old bundle and the new one may be of three releases, so these shapes may only gain fields.
import type { EnvelopeMetadata, LogEntry, Ref } from "./envelope.js";
import type { Failure } from "./errors.js";
import { type Following, pathsAround } from "./follow.js";
import type { PendingGate } from "./gates.js";
import type { Json } from "./json.js";
import { withoutIndexes } from "./paths.js";
import type { Claim } from "./semaphore.js";
import type { Spend } from "./spend.js";
import type { ChildUndo } from "./undo.js";
import type { Encoded } from "./values.js";

export const upgradeWire = {
  /** Query, on any workflow of a run: its {@link Standing}. */
  standing: "perdure.standing",
  /** Update, on a root: an {@link UpgradeRequest}, giving an {@link UpgradeReply}. */
  request: "perdure.upgrade",
  /** The type of the workflow that takes {@link PlanArgs}, and gives a {@link PlanResult}. */
  plan: "perdure.plan",
} as const;

export const HOLD_LEASE_MS = 30_000;

/** An open gate, as its holder has it. */
export interface StandingGate {
  pending: PendingGate;
  /** A digest of what it asks, and of whom. */
  question: string;
  tally?: { votes: unknown[] };
}

/** A claim on a semaphore, granted or not, of the step at `path`. */
export interface StandingClaim {
  path: string;
  key: string;
  claim: Claim;
}

/** What the workflows that an upgrade ends had gathered for the envelope. */
export interface Gathered {
  logs: LogEntry[];
  artifacts: Ref[];
  evidence: Ref[];
  spend?: Spend;
  budgetStop?: Failure;
  compensation?: EnvelopeMetadata["compensation"];
}

/** What is under way in one workflow, which its history does not tell. */
export interface Standing {
  /** The same in all the workflows of one run, between two of its upgrades. A child's id is used again after one. */
  generation: string;
  /** Changes whenever a step, a call or a gate does. */
  revision: number;
  held: boolean;
  /** Names a call that is under way, or is `""` for Perdure's own work. Absent if the workflow is at rest. */
  busy?: string;
  /** It is being cancelled, or runs compensations or a `finally`, none of which can be held. */
  unwinding?: true;
  children: string[];
  gates: StandingGate[];
  sleeps: { path: string; since: number; wake: number }[];
  /** The agent steps that are under way, each with a digest of its inputs. */
  turns: { path: string; identity: string; external?: true }[];
  /** What those steps, and the graphs that are under way, have spent so far. */
  spent: { path: string; spend: Spend }[];
  /** When the work of a root or of a subworkflow began, from which its `timeoutMs` counts. */
  began?: { path: string; at: number };
  claims: StandingClaim[];
  /** Its pending compensations. */
  undo?: ChildUndo;
  /** The paths under which it has run compensations that an earlier upgrade left it. */
  undone: string[];
  /** Of a child. */
  child?: { gathered: Gathered };
  /** Of a root. */
  root?: {
    /** What a plan needs of the run. The client passes it on as it is. */
    run: { follows?: Following; options: { retryOf?: unknown } };
    /** The gates that an earlier upgrade has carried, and that have not opened again. */
    carried: PendingGate[];
    /** Why no upgrade is possible. */
    obstacle?: string;
  };
}

export interface Commit {
  type: "commit";
  token: string;
  /** The root's, when the plan was made. */
  revision: number;
  follows: Following;
  /** The new code starts from the top, and not from the run's last checkpoint. */
  fromTop: boolean;
  /** The paths of the open gates that the new code lacks, and of those that it asks otherwise. */
  gone: string[];
  changed: string[];
  /** Those of the run's children. */
  claims: StandingClaim[];
  gathered: Gathered;
}

export type UpgradeRequest = { type: "hold" | "release"; token: string } | Commit;

/** `moved`: the hold has lapsed, or the run is not as it was planned. `taken`: another upgrade has the run. */
export type UpgradeReply = "done" | "moved" | "taken" | "ending";

export interface PlanArgs {
  /** The run as its workflows know it. */
  run: object;
  /** The journal that the plan is about. */
  journal: string;
  input?: Json;
  /** That of the run's last checkpoint, unless the plan starts from the top. */
  position?: unknown;
}

/** What a plan has found at a path. */
export type Finding =
  /** All that is inside it stays as it is, unless it has a finding of its own. */
  | { step: string; is: "kept" }
  /** Without `inputs`, it reads the output of a step that has yet to run. */
  | { step: string; is: "run"; kind: string; mutates?: true; inputs?: Json; identity?: string }
  /** Which of the steps inside it would run depends on a step that has yet to run. */
  | { step: string; is: "undecided" }
  | { step: string; is: "gate"; fate: "stays" | "changes" | "opens" }
  /** A step or an item fails anew, though `catch` or `collect` may yet handle that. */
  | { step: string; is: "fails"; failure: Failure }
  | { step: string; is: "lost compensation" };

export interface PlanResult {
  version?: string;
  /** The JSON text of an object that has the `findings`. */
  findings: Encoded;
  /** How the new code would fail before it has reached anything that is unknown. */
  failure?: Failure;
}

/** Whether the step at `path`, or one around it, has been named by its path or by its place in any item. */
export function isAccepted(accepted: readonly string[], path: string): boolean {
  return pathsAround(path).some((each) => accepted.includes(each) || accepted.includes(withoutIndexes(each)));
}
