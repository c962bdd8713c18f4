import { RunError } from "../../contracts/errors.js";
import type { Journal } from "../../contracts/journal.js";
import { defined, isRecord, type Json } from "../../contracts/json.js";
import { withoutIndexes } from "../../contracts/paths.js";
import { amount, checkOptions, flag, name } from "../../contracts/rules.js";
import type { RunOptions } from "../../contracts/run-options.js";
import { clip, listChoices } from "../../contracts/text.js";
import { decodeValue, isStoredRef } from "../../contracts/values.js";
import { decodePayloads, eventsOf, type WorkflowRef } from "../../internals/temporal-history.js";
import { getJournal, putJournal } from "../../storage/journal.js";
import { resolveValue } from "../../storage/values.js";
import { recordedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, isOpen, rootOf } from "../describe-run.js";
import { type Started, start } from "../start.js";
import { JournalReader } from "./read-journal.js";

export interface RetryOptions {
  /** Forks the run: the step at this path runs again, and so does all that comes after it. */
  from?: string;
  /** Also runs again the items whose failures `collect` has tolerated. */
  failedItems?: boolean;
  /** Caps the new run's own spend. Default: the first run's cap. */
  maxTotalCostUsd?: number;
  /** The new run's id. Retrying twice with one id makes one run. Default: the first run's id and a suffix. */
  id?: string;
}

const rules = { from: name, failedItems: flag, maxTotalCostUsd: amount, id: name };

/** Starts a run, on the current code, that reuses what has succeeded in a closed one. */
export async function retry(context: ClientContext, runId: string, options: RetryOptions = {}): Promise<Started> {
  checkOptions("the retry's options", options, rules);
  const { from, failedItems, maxTotalCostUsd, id } = options;
  const run = await closedRoot(context, runId);
  const root = { workflowId: runId, runId: run.runId };
  const [input, given] = await argumentsOf(context, root);
  const { retryOf, ...runOptions } = (isRecord(given) ? given : {}) as RunOptions;

  // If the run was itself a retry, its journal is the base of the new one. A fork's is not: it includes the steps that
  // the fork was meant to run again, so only what the fork's history shows as reused is carried on.
  const base =
    retryOf === undefined || retryOf.from !== undefined
      ? undefined
      : await getJournal(context.storage, retryOf.journal);
  const reader = new JournalReader(context, base);
  const { entries, keySeeds } = await reader.read(root);
  if (from !== undefined) await checkStep(context, from, entries, reader.workflows);
  const journal = await putJournal(context.storage, {
    v: 1,
    entries: entries.filter(({ tolerated }) => !(tolerated && failedItems)),
    keySeeds,
  });

  const decoded = input === undefined ? input : decodeValue(input as Json);
  return start({ ...context, taskQueue: run.taskQueue }, run.type, decoded, {
    ...runOptions,
    ...defined({ maxTotalCostUsd }),
    retryOf: defined({ runId, journal, from }),
    id: id ?? `${clip(runId.replace(/-retry(-[0-9a-f]{10})?$/, ""), 200)}-retry`,
    ifExists: id === undefined ? "new" : "attach",
  });
}

async function closedRoot(context: ClientContext, runId: string): Promise<DescribedRun> {
  const run = await describeRun(context, runId);
  const [shown, root] = [JSON.stringify(runId), rootOf(run)];
  if (root !== undefined)
    throw new RunError("input_invalid", `${shown} is a child. Retry its root, ${JSON.stringify(root)}.`);
  if (isOpen(run))
    throw new RunError("run_open", `${shown} is still open. Cancel it, or let it end, before retrying it.`);
  // This throws for a Temporal workflow that is not a Perdure run.
  await recordedEnvelope(context, run);
  return run;
}

async function argumentsOf({ temporal }: ClientContext, workflow: WorkflowRef): Promise<unknown[]> {
  for await (const first of eventsOf(temporal, workflow)) {
    return decodePayloads(temporal, first.workflowExecutionStartedEventAttributes?.input);
  }
  return [];
}

/**
 * Throws unless `from` is a step of the run. A child's envelope holds the records of only some of its items, so a path
 * is also accepted if another item has that step and the index is in range.
 */
async function checkStep(
  context: ClientContext,
  from: string,
  entries: Journal["entries"],
  workflows: WorkflowRef[],
): Promise<void> {
  if (entries.some(({ step, tolerated }) => step === from && !tolerated)) return;

  const known = new Map<string, string>();
  const lastIndex = new Map<string, number>();
  for (const { workflowId } of workflows) {
    const { steps } = await recordedEnvelope(context, await describeRun(context, workflowId));
    for (const { id, counts } of steps.filter(({ status }) => status !== "skipped")) {
      if (id === from) return;
      if (!known.has(withoutIndexes(id))) known.set(withoutIndexes(id), id);
      if (counts !== undefined) lastIndex.set(id, counts.total - 1);
    }
  }
  const inRange = [...from.matchAll(/\[(\d+)\]\//g)].every(
    ({ 1: item, index }) => Number(item) <= (lastIndex.get(from.slice(0, index)) ?? -1),
  );
  if (inRange && known.has(withoutIndexes(from))) return;
  throw new RunError(
    "input_invalid",
    `the run has no step ${JSON.stringify(from)}. Its steps: ${listChoices(known.values())}.`,
  );
}

/**
 * Yields the paths of the approvals that a retry would reuse. A journal has no step kinds, so they are found by output.
 */
export async function* keptApprovals(
  context: ClientContext,
  { workflowId, runId }: DescribedRun,
): AsyncGenerator<string> {
  const { entries } = await new JournalReader(context).read({ workflowId, runId });
  for (const { step, output } of entries) {
    const wire = isStoredRef(output.wire) ? await resolveValue(context.storage, output.wire) : output.wire;
    if (isRecord(wire) && wire.approved === true) yield step;
  }
}
