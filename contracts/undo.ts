// Compensations as JSON. Histories, checkpoints and storage hold these shapes, so keep the names of their fields.
import type { EnvelopeMetadata } from "./envelope.js";
import type { Encoded } from "./values.js";

/** The compensations that a closed child has left, packed. A new child runs them, so they fill no other history. */
export interface ChildUndo {
  name: string;
  type: string;
  path: string;
  /** Of a shard. */
  items?: { from: number; to: number };
  /** In place of `entries`: how the child ended without handing them back. */
  lost?: string;
  /** A {@link PackedUndo}, as text. */
  entries?: Encoded;
  /** How often a checkpoint has folded these entries. */
  folds?: number;
  /** The entry of the journal that is no longer true once these have run. */
  voids?: string;
}

/** An entry of the journal that is no longer true once the later entries of the list have been undone. */
export interface JournalUndo {
  strikes: string;
  path: string;
  /** The entry stays if a compensation under `path` has failed. */
  unlessFailed?: true;
}

/** Something to undo that is JSON as it is. */
export type PlainUndo = ChildUndo | JournalUndo;

/** Outside the interpreter, all that matters of a step's site is its path. */
export interface PackedUndo<Sites = { sites: { path: string }[] }> {
  sites: Sites;
  /** `null` stands for the next of `sites`. */
  entries: (PlainUndo | null)[];
}

export type CompensationReport = NonNullable<EnvelopeMetadata["compensation"]>;

/** How many steps each list of a {@link CompensationReport} names. */
const LISTED = 200;

export function addCompensation(
  before: CompensationReport | undefined,
  { undone = [], failed = [], undone_count = 0, failed_count = 0 }: Partial<CompensationReport>,
): CompensationReport {
  return {
    undone: [...(before?.undone ?? []), ...undone].slice(0, LISTED),
    failed: [...(before?.failed ?? []), ...failed].slice(0, LISTED),
    undone_count: (before?.undone_count ?? 0) + undone_count,
    failed_count: (before?.failed_count ?? 0) + failed_count,
  };
}
