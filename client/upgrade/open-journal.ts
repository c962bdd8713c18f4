import { RunError } from "../../contracts/errors.js";
import { aspectOf, type FollowedJournal, pathsAround } from "../../contracts/follow.js";
import type { ChildUndo } from "../../contracts/undo.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { getJournal } from "../../storage/journal.js";
import { filterUndo, undoPaths } from "../../storage/undo.js";
import type { ClientContext } from "../context.js";
import type { DescribedRun } from "../describe-run.js";
import { JournalBuilder } from "../follow/journal-builder.js";
import { historiesOf } from "../histories.js";
import { readOperations } from "../read-operations.js";
import type { Standings } from "./standings.js";

export interface OpenJournal {
  builder: JournalBuilder;
  /** The pending compensations, oldest first. */
  undo: ChildUndo[];
}

function expired(runId: string, which: string): RunError {
  const needs = `an upgrade must know what ${JSON.stringify(runId)} has finished`;
  return new RunError(
    "history_expired",
    `${needs}, but the server no longer retains ${which}. The run goes on as it was.`,
  );
}

async function rootHistories(context: ClientContext, run: DescribedRun, fromTop: boolean): Promise<WorkflowRef[]> {
  if (!fromTop) return [{ workflowId: run.workflowId, runId: run.runId }];
  const histories = await historiesOf(context, run);
  if (histories.expired) throw expired(run.workflowId, "a history from before its last checkpoint");
  return histories.retained;
}

async function pendingUndo(
  { storage }: ClientContext,
  { all }: Standings,
  inherited: ChildUndo[],
): Promise<ChildUndo[]> {
  const undone = new Set(all.flatMap((standing) => standing.undone));
  const left = await filterUndo(storage, inherited, (path) => !pathsAround(path).some((each) => undone.has(each)));
  // This also puts the large ones in storage.
  const own = await filterUndo(
    storage,
    all.flatMap(({ undo }) => undo ?? []),
    () => true,
  );
  return [...left, ...own];
}

/** The keys of what the new code takes over as it comes to it. */
const TAKEN_OVER = /(#began|#spent|#permit|(^|\/)finally#compensable)$/;

/** Drops what an earlier upgrade found under way, unless the run has yet to come back to it. It may have ended since. */
function dropStale({ entries, seen }: JournalBuilder, { root }: Standings): void {
  const carried = new Set(root.root.carried.map(({ step }) => aspectOf(step, "gate")));
  for (const key of entries.keys()) {
    const isStale = key.endsWith("#gate") ? !carried.has(key) : TAKEN_OVER.test(key) && seen.has(key);
    if (isStale) entries.delete(key);
  }
}

function addUnderWay(builder: JournalBuilder, { all }: Standings): void {
  for (const { gates, sleeps, turns, spent, began, claims } of all) {
    for (const gate of gates) builder.add(gate.pending.step, "gate", null, gate);
    for (const { path, ...span } of sleeps) builder.add(path, "sleep", null, span);
    for (const { path, identity } of turns) builder.addReplies(path, identity);
    for (const { path, spend } of spent) builder.add(path, "spent", null, spend);
    if (began !== undefined) builder.add(began.path, "began", null, began.at);
    for (const { path, key, claim } of claims) builder.add(path, "permit", key, claim.ticket);
    const carried = [...gates.map(({ pending }) => pending.step), ...claims.map(({ path }) => path)];
    for (const path of carried.flatMap(pathsAround)) builder.add(path, "carries", null, true);
  }
}

/** Reads the journal of an open run: what its histories have since its last checkpoint, and what is under way. */
export async function readOpenJournal(
  context: ClientContext,
  run: DescribedRun,
  standings: Standings,
  fromTop: boolean,
): Promise<OpenJournal> {
  const followed = standings.root.root.run.follows?.journal;
  const base = followed === undefined ? undefined : await getJournal<FollowedJournal>(context.storage, followed);
  const builder = new JournalBuilder(base);
  const histories = await rootHistories(context, run, fromTop);
  await readOperations(context, histories, builder, (id) =>
    expired(run.workflowId, `the history of ${JSON.stringify(id)}`),
  );

  dropStale(builder, standings);
  addUnderWay(builder, standings);
  const undo = await pendingUndo(context, standings, base?.undo ?? []);
  for (const path of [...(await undoPaths(context.storage, undo)), ...builder.undone])
    builder.add(path, "compensable", null, true);
  return { builder, undo };
}
