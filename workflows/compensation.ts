import { messageOf, RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { clip } from "../contracts/text.js";
import type { ChildUndo, CompensationReport, JournalUndo, PackedUndo, PlainUndo } from "../contracts/undo.js";
import type { Encoded } from "../contracts/values.js";
import type { Step } from "../definition/kinds/index.js";
import { finallyOf, type Workflow } from "../definition/workflow.js";
import { isDelegated } from "./agents/tools/recursion.js";
import { read, storeIfLarge } from "./calls/stored-values.js";
import { followAddress } from "./children/follow-address.js";
import { type PackedSites, packSites, packSitesWhole, unpackSites } from "./children/pack.js";
import { resultOf, runChild } from "./children/run-child.js";
import { inside, nonCancellable, type RunContext, type Site } from "./context.js";
import { stopAt } from "./ended.js";
import { runStep } from "./run-step.js";
import { CLOSES, Scope } from "./scope.js";
import { Value } from "./value.js";

/**
 * Something to undo: a step that has succeeded, with the bindings as they were then, or a child that ran such steps.
 */
export type UndoEntry = { site: Site } | PlainUndo;

/**
 * Undoes the latest step first, shielded from cancellation. One that fails is recorded, and the rest still run. In a run
 * that has been upgraded, the steps that had finished before that are undone last, if they are `under` one of these paths.
 */
export async function compensate(
  ctx: RunContext,
  entries: readonly UndoEntry[],
  under: readonly string[] = [],
): Promise<void> {
  const { execution } = ctx;
  const { follower, planner, underWay } = execution;
  const steps = planner === undefined ? [] : entries.filter((entry) => "site" in entry);
  // A plan only tries the steps out. It does so side by side, since their lookups then share one call.
  if (steps.length > 1) {
    await Promise.all(steps.map((step) => compensate(ctx, [step])));
    const others = entries.filter((entry) => !("site" in entry));
    return compensate(ctx, others, under);
  }
  const shielded: RunContext = { ...nonCancellable(ctx), undo: [] };
  underWay.unwinding++;
  const inherited = follower?.upgrade?.hasUndo ? await inheritedUndo(shielded, under) : [];
  for (const entry of [...inherited, ...entries].reverse()) {
    underWay.undo.delete(entry);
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
      if ("site" in entry) execution.planner?.found({ step: path, is: "lost compensation" });
    }
  }
  underWay.unwinding--;
}

/** If they cannot be read, they are reported as those of a lost child are. */
async function inheritedUndo(ctx: RunContext, under: readonly string[]): Promise<ChildUndo[]> {
  try {
    return (await ctx.execution.follower?.takeUndo(ctx, under)) ?? [];
  } catch (error) {
    const lost = `what the run had to undo before its upgrade cannot be read: ${messageOf(error)}`;
    return under.map((path) => ({ name: path || ctx.workflow, type: ctx.workflow, path, lost }));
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
  const closed = site.scope.own.get(CLOSES)?.encoded.wire as string | undefined;
  if (closed !== undefined) {
    const ctx = { ...site, execution, cancellation, undo, path: closed };
    return execution.runFinally(finallyOf(await followAddress<Workflow>(ctx)) ?? [], ctx, {});
  }
  const ctx = inside({ ...site, execution, cancellation, undo, frame: undefined }, ["compensate"], {
    scope: site.scope.child(),
  });
  const { retryOf } = execution.run.options;
  if (execution.follower?.upgrade || retryOf?.checkpoint || (retryOf !== undefined && isDelegated(site)))
    await requireInPlace({ ...ctx, address: site.address });
  await runStep(await followAddress<Step>(ctx), ctx);
  execution.journal.note(ctx, { undone: site.path });
  execution.totals.addCompensation({ undone: [site.path], undone_count: 1 });
}

/**
 * An upgraded run has addresses from before its upgrade, and a retry from a checkpoint or from an agent step that it reuses.
 * They may have led to other steps then.
 */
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
  return storeIfLarge(ctx, undoAsText(entries, await packSites(ctx, sitesOf(entries))));
}

/** Like {@link packUndo}, but it stores nothing, and so need not wait. */
export const packUndoWhole = (entries: readonly UndoEntry[]): Encoded =>
  undoAsText(entries, packSitesWhole(sitesOf(entries))).encoded;

const sitesOf = (entries: readonly UndoEntry[]): Site[] =>
  entries.flatMap((entry) => ("site" in entry ? [entry.site] : []));

/** As text, since loading a value would also load every stored value that it refers to. */
function undoAsText(entries: readonly UndoEntry[], sites: PackedSites): Value {
  const packed: PackedUndo<PackedSites> = { sites, entries: entries.map((entry) => ("site" in entry ? null : entry)) };
  return Value.ofWire(JSON.stringify(packed));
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
  const packed: PackedUndo<PackedSites> = JSON.parse((await read(ctx, new Value(encoded))) as string);
  const sites = unpackSites(packed.sites).values();
  return packed.entries.map((entry) => entry ?? { site: sites.next().value as Site });
}
