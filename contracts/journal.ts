// A run's journal is what a retry may reuse of it. It costs a run nothing to keep, because it is read from the run's
// histories: a tool's call is there as its activity, and any other step notes itself in a local activity.
import type { TurnPoint } from "./agents/thread.js";
import type { CheckpointHeader } from "./checkpoint.js";
import type { Ref } from "./envelope.js";
import type { Json } from "./json.js";
import { operation } from "./operations.js";
import type { Encoded } from "./values.js";

export interface RetryOf {
  runId: string;
  /** The SHA-256 of the stored journal. */
  journal: string;
  /** The path of the step at which to fork. */
  from?: string;
  /** The retry starts from the journal's `position`. */
  checkpoint?: boolean;
}

/** A step that has succeeded, or an item whose failure `collect` has tolerated. */
export interface JournalEntry {
  step: string;
  /** Of the inputs. */
  hash: string;
  output: Encoded;
  artifacts?: Ref[];
  /** The entry is an item's, and `output` is why it failed. */
  tolerated?: true;
}

/** An agent step has begun a turn in a thread. */
export interface BegunTurn {
  /** The step's path. */
  turn: string;
  /** That of the first run to begin it, from which the turn's key is derived. */
  keySeed: string;
  /** The step, or something that it called, has been compensated. */
  undone?: true;
}

export interface Journal {
  v: 1;
  entries: JournalEntry[];
  /** By path: what a tool step's idempotency key was derived from. */
  keySeeds: [string, string][];
  turns?: BegunTurn[];
  /** That of the checkpoint from which a retry starts. The entries then have only what came after it. */
  position?: CheckpointHeader["position"];
}

/** A step, and all that decides its output. */
export type Identity = { step: string; inputs: Json };

/** An `undone` step, and all inside it, is not reused. `resumes` tells a reader of history what a turn went on from. */
type Mark = { undone: string } | (Omit<BegunTurn, "undone"> & { resumes?: TurnPoint });

export type JournalNote = (Identity & Pick<JournalEntry, "output" | "tolerated">) | Mark;

/** What a note leaves in history. Its `inputs`, which may be in storage, let a report say how other inputs differ. */
export type Noted = (JournalEntry & { inputs?: Json }) | Mark;

export const writeJournal = operation<JournalNote[], Noted[]>("perdure.journal");

export interface Lookup {
  entry?: JournalEntry;
  keySeed?: string;
  turn?: BegunTurn;
}

/** `former` has the step's inputs as an earlier release put them, where that differs. */
export type Sought = Identity & { former?: Json };

export const readJournal = operation<{ journal: string; steps: Sought[] }, Lookup[]>("perdure.reuse");

/** Returns the `position` of the journal with this hash. */
export const readPosition = operation<string, Journal["position"]>("perdure.position");

/** The patch that is in a history once its selectors draw random numbers that a later run can draw again. */
export const SEEDED_SELECTORS = "perdure-seeded-selectors";

/** Names the entry that has the time which a selector read. `occasion` tells apart its calls at one path, as a loop's are. */
export function selectorKey(path: string, field: string, occasion?: number | string): string {
  return `${path}/#now:${field}${occasion === undefined ? "" : `:${occasion}`}`;
}

/** What decides a tool step's output, as far as a retry is concerned. A fixed driver or a new version does not. */
export function toolInputs(tool: string, input: Json, context: Json | undefined): Json {
  return { tool, input, context: context ?? null };
}
