// A retry of a run that has continued as new starts from its last checkpoint, and so needs only the history after that.
// Where it must do again something from before the checkpoint, it starts from the top, and needs every history.
import { type CheckpointHeader, checkpointIn } from "../../contracts/checkpoint.js";
import type { Journal, RetryOf } from "../../contracts/journal.js";
import { isRecord } from "../../contracts/json.js";
import type { RunOptions } from "../../contracts/run-options.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { getJournal } from "../../storage/journal.js";
import { recordedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, hasContinued } from "../describe-run.js";
import { historiesOf } from "../histories.js";
import { type RetryRequest, replacedInputOf } from "./earlier-retries.js";
import { readStart } from "./read-arguments.js";
import { historyExpired, JournalReader } from "./read-journal.js";

/** A journal, and the workflows from which it was read. */
export interface Reading {
  journal: Journal;
  workflows: WorkflowRef[];
}

interface Source {
  run: DescribedRun;
  /** The last checkpoint that the run itself took. */
  checkpoint?: CheckpointHeader;
  retryOf?: RetryOf;
  /** If the run was itself a retry: the journal that it started with. */
  given?: Journal;
}

async function sourceOf(context: ClientContext, run: DescribedRun): Promise<Source> {
  const { args, continuedFrom } = await readStart(context, run);
  const { retryOf } = (isRecord(args[1]) ? args[1] : {}) as RunOptions;
  const given = retryOf && (await getJournal(context.storage, retryOf.journal));
  return { run, checkpoint: checkpointIn(args, continuedFrom), retryOf, given };
}

/**
 * Returns what still holds of the journal that a run started with. A fork's includes the steps that the fork was meant to
 * run again, so only what its history shows as reused is carried on. The turns that were begun in threads are there still.
 */
const carriedOn = ({ retryOf, given }: Source): Journal | undefined =>
  retryOf?.from === undefined ? given : { v: 1, entries: [], keySeeds: [], turns: given?.turns };

/** Reads the journal for a retry that goes on from `run`. It has a `position` if the retry starts from a checkpoint. */
export async function journalForRetry(
  context: ClientContext,
  run: DescribedRun,
  asked: RetryRequest,
): Promise<Reading> {
  const source = await sourceOf(context, run);
  const { checkpoint, given } = source;
  const base = run.workflowId === asked.of ? carriedOn(source) : given;
  const position = checkpoint?.position ?? given?.position;
  // A checkpoint holds the bindings that came of the input.
  const hasOtherInput = asked.input !== undefined && asked.input !== replacedInputOf(run);
  if (position === undefined || checkpoint?.retryable === false || asked.failedItems || hasOtherInput)
    return readFromTop(context, source, base);

  const reader = new JournalReader(context, base);
  const journal = await reader.read([{ workflowId: run.workflowId, runId: run.runId }]);
  const undoneBefore = reader.foundUndone && (position.undo.length > 0 || position.holdsUndo);
  const { from } = asked;
  const forksBefore = from !== undefined && !reader.found(from) && !(await startedLately(context, run, from));
  if (undoneBefore || forksBefore) return readFromTop(context, source, base);
  return { journal: { ...journal, position }, workflows: reader.workflows };
}

/** Whether a run's envelope shows that a step started after the run's last checkpoint. */
async function startedLately(context: ClientContext, run: DescribedRun, step: string): Promise<boolean> {
  if (!hasContinued(run)) return false;
  const { steps } = await recordedEnvelope(context, run);
  return steps.some(({ id, started_at }) => id === step && Date.parse(started_at) >= run.startTime.getTime());
}

/** Reads all that a run has finished, from its first step on. */
export async function wholeJournal(context: ClientContext, run: DescribedRun): Promise<Journal> {
  const source = await sourceOf(context, run);
  return (await readFromTop(context, source, carriedOn(source))).journal;
}

async function readFromTop(context: ClientContext, { run, retryOf, given }: Source, base?: Journal): Promise<Reading> {
  const { retained, expired } = await historiesOf(context, run);
  if (expired) throw historyExpired(run.workflowId, "a history from before its last checkpoint");
  let earlier = base;
  if (retryOf !== undefined && given?.position !== undefined) {
    // The run started from another's checkpoint, so what came before that is in the other's histories.
    const other = await describeRun(context, retryOf.runId).catch((error) => {
      throw error?.code === "unknown_run" ? historyExpired(retryOf.runId, "its history") : error;
    });
    const { entries, keySeeds, turns = [] } = await wholeJournal(context, other);
    const after = new Set([...given.entries.map(({ step }) => step), ...given.keySeeds.map(([step]) => step)]);
    earlier = {
      v: 1,
      entries: [...entries.filter(({ step }) => !after.has(step)), ...(base?.entries ?? [])],
      keySeeds: [...keySeeds.filter(([step]) => !after.has(step)), ...(base?.keySeeds ?? [])],
      turns: [...turns, ...(base?.turns ?? [])],
    };
  }
  const reader = new JournalReader(context, earlier);
  return { journal: await reader.read(retained), workflows: reader.workflows };
}
