import { RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { clip } from "../contracts/text.js";
import type { Encoded } from "../contracts/values.js";
import type { Step } from "../definition/kinds/index.js";
import { isDelegated } from "./agents/tools/recursion.js";
import { read, storeIfLarge } from "./calls/stored-values.js";
import { followAddress } from "./children/follow-address.js";
import { type PackedSites, packSites, unpackSites } from "./children/pack.js";
import { resultOf, runChild } from "./children/run-child.js";
import { inside, nonCancellable, type RunContext, type Site } from "./context.js";
import { stopAt } from "./ended.js";
import type { CompensationReport } from "./execution/totals.js";
import { runStep } from "./run-step.js";
import { Scope } from "./scope.js";
import { Value } from "./value.js";

/** The compensations that a closed child has left, packed. A new child runs them, so they fill no other history. */
export interface ChildUndo {
  name: string;
  type: string;
  path: string;
  /** Of a shard. */
  items?: { from: number; to: number };
  /** In place of `entries`: how the child ended without handing them back. */
  lost?: string;
  entries?: Encoded;
  /** How often {@link foldUndo} has folded these entries. */
  folds?: number;
  /** The entry of the journal that is no longer true once these have run. */
  voids?: string;
}

/** An entry of the journal that is no longer true once the later entries of the list have been undone. */
interface JournalUndo {
  strikes: string;
  path: string;
  /** The entry stays if a compensation under `path` has failed. */
  unlessFailed?: true;
}

/** Something to undo that is JSON as it is. */
export type PlainUndo = ChildUndo | JournalUndo;

/**
 * Something to undo: a step that has succeeded, with the bindings as they were then, or a child that ran such steps.
 */
export type UndoEntry = { site: Site } | PlainUndo;

interface PackedUndo {
  sites: PackedSites;
  /** `null` stands for the next of `sites`. */
  entries: (PlainUndo | null)[];
}

/** Undoes the latest step first, shielded from cancellation. One that fails is recorded, and the rest still run. */
export async function compensate(ctx: RunContext, entries: readonly UndoEntry[]): Promise<void> {
  const { execution } = ctx;
  const shielded: RunContext = { ...nonCancellable(ctx), undo: [] };
  for (const entry of entries.toReversed()) {
    if ("strikes" in entry) {
      strike(shielded, entry);
      continue;
    }
    const path = "site" in entry ? entry.site.path : entry.path;
    try {
      await ("site" in entry ? undoStep(shielded, entry.site) : undoChild(shielded, entry));
    } catch (thrown) {
      const stop = stopAt(path, thrown);
      const { code, reason } = RunError.is(stop) ? stop : { code: "interrupted", reason: "it was cancelled" };
      const message = clip(reason, 500);
      const isLost = !("site" in entry) && code === "interrupted";
      const failed = [isLost ? possiblyNotUndone(entry, message) : { step: path, code, message }];
      execution.totals.addCompensation({ failed, failed_count: 1 });
    }
  }
}

function strike(ctx: RunContext, { strikes, path, unlessFailed }: JournalUndo): void {
  const { totals, journal } = ctx.execution;
  const stays = unlessFailed && totals.compensation?.failed.some(({ step }) => step.startsWith(`${path}/`));
  if (!stays) journal.note(ctx, { undone: strikes });
}

/** A child that did the steps, or one that was undoing them, has gone without saying how far it got. */
function possiblyNotUndone({ name, items }: ChildUndo, how: string): CompensationReport["failed"][number] {
  const { from, to } = items ?? {};
  const steps = items === undefined ? "its steps are" : from === to ? `item ${from} is` : `items ${from} to ${to} are`;
  return defined({
    step: name,
    code: "interrupted",
    message: `${steps} possibly not undone: ${how}`,
    possibly: true as const,
    items,
  });
}

async function undoStep({ execution, cancellation, undo }: RunContext, site: Site): Promise<void> {
  const ctx = inside({ ...site, execution, cancellation, undo, frame: undefined }, ["compensate"], {
    scope: site.scope.child(),
  });
  const { retryOf } = execution.run.options;
  if (retryOf?.checkpoint || (retryOf !== undefined && isDelegated(site)))
    await requireInPlace({ ...ctx, address: site.address });
  await runStep(await followAddress<Step>(ctx), ctx);
  execution.journal.note(ctx, { undone: site.path });
  execution.totals.addCompensation({ undone: [site.path], undone_count: 1 });
}

/** A retry takes addresses from a checkpoint, or from an agent step that it reuses. They may have led to other steps then. */
async function requireInPlace(ctx: RunContext): Promise<void> {
  const { id } = await followAddress<Step>(ctx);
  const name = ctx.path.replace(/~\d+$/, "");
  if (name === id || name.endsWith(`/${id}`)) return;
  throw new RunError("invalid_workflow", `the step has moved since it ran, and "${id}" is in its place`);
}

async function undoChild(shielded: RunContext, { name, type, path, entries, lost, voids }: ChildUndo): Promise<void> {
  if (entries === undefined) throw new RunError("interrupted", lost ?? "");
  const ctx: RunContext = { ...shielded, path, address: { hops: [] }, scope: new Scope() };
  const { outcome } = await runChild(ctx, {
    name: `${name}~undo`,
    type: `${type}:undo`,
    work: { type: "undo", entries },
  });
  if (voids !== undefined && outcome.compensation?.undone_count) ctx.execution.journal.note(ctx, { undone: voids });
  resultOf(ctx, outcome);
}

export async function packUndo(ctx: RunContext, entries: readonly UndoEntry[]): Promise<Encoded> {
  const sites = entries.flatMap((entry) => ("site" in entry ? [entry.site] : []));
  const packed: PackedUndo = {
    sites: await packSites(ctx, sites),
    entries: entries.map((entry) => ("site" in entry ? null : entry)),
  };
  // Stored as text, since loading a value would also load every stored value that it refers to.
  return storeIfLarge(ctx, Value.ofWire(JSON.stringify(packed)));
}

/** A checkpoint lists this many entries of each depth of folding. */
const UNFOLDED_ENTRIES = 100;

/**
 * Shortens the list for a checkpoint, by packing a long run of entries as a child would have. Those are folded in turn,
 * so neither a checkpoint nor the history that undoes them grows with the age of the run.
 */
export async function foldUndo(ctx: RunContext, entries: readonly UndoEntry[]): Promise<UndoEntry[]> {
  const list = [...entries];
  for (let folds = 1; ; folds++) {
    const from = list.findLastIndex((entry) => "name" in entry && (entry.folds ?? 0) >= folds) + 1;
    if (list.length - from <= UNFOLDED_ENTRIES) return list;
    const first = list[from] as UndoEntry;
    const { path } = "site" in first ? first.site : first;
    const name = `${"name" in first ? first.name : path}~${folds}`;
    const packed = await packUndo(ctx, list.splice(from));
    list.push({ name, type: ctx.workflow, path, entries: packed, folds });
  }
}

export async function unpackUndo(ctx: RunContext, encoded: Encoded): Promise<UndoEntry[]> {
  const packed: PackedUndo = JSON.parse((await read(ctx, new Value(encoded))) as string);
  const sites = unpackSites(packed.sites).values();
  return packed.entries.map((entry) => entry ?? { site: sites.next().value as Site });
}
