import type { SearchAttributePair } from "@temporalio/common";
import { RunError } from "../../contracts/errors.js";
import type { RetryOf } from "../../contracts/journal.js";
import { defined, isRecord, type Json } from "../../contracts/json.js";
import { amount, anything, checkOptions, flag, name } from "../../contracts/rules.js";
import type { RunOptions } from "../../contracts/run-options.js";
import { decodeValue, encodeValue, isStoredRef } from "../../contracts/values.js";
import { internalWire } from "../../contracts/wire.js";
import { hashInputs, putJournal } from "../../storage/journal.js";
import { resolveValue } from "../../storage/values.js";
import { recordedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, describeRun, isOpen, rootOf } from "../describe-run.js";
import { type Started, start } from "../start.js";
import { EarlierRetries, type EarlierRetry, type RetryRequest, replacedInputOf } from "./earlier-retries.js";
import { checkForkPoint } from "./fork-point.js";
import { argumentsOf } from "./read-arguments.js";
import { journalForRetry, wholeJournal } from "./starting-point.js";

export interface RetryOptions {
  /** The new run's input. Steps whose own inputs it leaves unchanged are reused. Default: that of the run before. */
  input?: unknown;
  /** Forks the run: the step at this path runs again, and so does all that comes after it. */
  from?: string;
  /** Also runs again the items whose failures `collect` has tolerated. */
  failedItems?: boolean;
  /** Caps the new run's own spend. Default: the first run's cap. */
  maxTotalCostUsd?: number;
  /** The new run's id. A new one makes a sibling of any earlier retries. Default: the first run's id and a suffix. */
  id?: string;
}

const rules = { input: anything, from: name, failedItems: flag, maxTotalCostUsd: amount, id: name };

/** A closed run, and what its retry is asked to do. */
export class Retry {
  readonly asked: RetryRequest;
  private readonly newInput?: Json;

  private constructor(
    readonly context: ClientContext,
    readonly run: DescribedRun,
    private readonly first: { input: unknown; options: RunOptions; release?: string },
    { input, from, failedItems, maxTotalCostUsd = first.options.maxTotalCostUsd }: RetryOptions,
  ) {
    this.newInput = input === undefined ? undefined : encodeValue(input, "input").wire;
    const hash = this.newInput === undefined ? undefined : hashInputs(this.newInput);
    this.asked = { of: run.workflowId, from, failedItems, maxTotalCostUsd, input: hash };
  }

  static async of(outer: ClientContext, runId: string, options: RetryOptions): Promise<Retry> {
    checkOptions("the retry's options", options, rules);
    const run = await closedRoot(outer, runId);
    // This throws for a Temporal workflow that is not a Perdure run.
    const { provenance } = await recordedEnvelope(outer, run);
    const context = { ...outer, taskQueue: run.taskQueue };
    const [input, given] = await argumentsOf(context, run);
    const first = { input, options: (isRecord(given) ? given : {}) as RunOptions, release: provenance.perdure_version };
    return new Retry(context, run, first, options);
  }

  /** Returns an earlier retry that does what is asked, or else the run to go on from, and the id to take. */
  async place(firstOnly = false): Promise<{ same: EarlierRetry } | { source: DescribedRun; id: string }> {
    const { context, run, asked } = this;
    const retries = new EarlierRetries(context, run);
    const earlier = await retries.find({ unmarked: this.first.release === "0.1.0", numberedOnly: firstOnly });
    const same = earlier.findLast((each) => firstOnly || repeats(asked, each));
    if (same !== undefined) return { same };
    const source = asked.from === undefined ? latest(run, earlier) : run;
    return { source, id: await retries.freeIdAfter(source) };
  }

  /** Returns the input, in wire form, and the options of a run that goes on from `source`. */
  async argumentsFrom(
    source: DescribedRun,
  ): Promise<[input: Json | undefined, options: RunOptions & { retryOf: RetryOf }]> {
    const { context, asked, first } = this;
    const { from, maxTotalCostUsd } = asked;
    const retryOf = defined({ runId: source.workflowId, ...(await storeJournal(context, source, asked)), from });
    // An input that has been corrected stays so.
    const [inherited] = source === this.run ? [first.input] : await argumentsOf(context, source);
    return [
      asked.input === undefined ? (inherited as Json) : this.newInput,
      { ...first.options, maxTotalCostUsd, retryOf },
    ];
  }

  async start(source: DescribedRun, id: string): Promise<Started> {
    const { context, run, asked } = this;
    const [wire, options] = await this.argumentsFrom(source);
    const request = { ...asked, of: source.workflowId, input: asked.input ?? replacedInputOf(source) };
    const memo = { [internalWire.retryMemo]: defined(request) };
    const settings = { memo, priority: run.priority, typedSearchAttributes: inheritedAttributes(run) };
    return start(context, run.type, wire === undefined ? wire : decodeValue(wire), { ...options, id }, settings);
  }
}

/**
 * Starts a run, on the current code, that reuses what has succeeded in a closed one. If that one has been retried
 * before, this attaches to an earlier retry or goes on from the latest, so that no finished step is done twice.
 *
 * `firstOnly` is for a caller that has searched the index for retries itself. Any earlier retry is then attached to.
 */
export async function retry(
  context: ClientContext,
  runId: string,
  options: RetryOptions = {},
  { firstOnly = false } = {},
): Promise<Started> {
  const asked = await Retry.of(context, runId, options);
  if (options.id !== undefined) return asked.start(asked.run, options.id);
  for (;;) {
    const place = await asked.place(firstOnly);
    if ("same" in place) return { runId: place.same.run.workflowId, created: false };
    const started = await asked.start(place.source, place.id);
    if (started.created) return started;
  }
}

/** Whether an earlier retry is doing, or has done, what is now asked for. */
function repeats(asked: RetryRequest, { run, request }: EarlierRetry): boolean {
  return (
    (isOpen(run) || run.status.name === "COMPLETED") &&
    request.from === asked.from &&
    (asked.from === undefined || request.of === asked.of) &&
    (asked.input === undefined || request.input === asked.input) &&
    Boolean(request.failedItems) === Boolean(asked.failedItems) &&
    request.maxTotalCostUsd === asked.maxTotalCostUsd
  );
}

/** Returns the last of a run and its retries to end. It throws if one is open, since that may yet do any step. */
function latest(retried: DescribedRun, earlier: EarlierRetry[]): DescribedRun {
  const runs = earlier.map(({ run }) => run);
  const open = runs.find(isOpen);
  if (open === undefined) return runs.sort((a, b) => Number(a.closeTime) - Number(b.closeTime)).at(-1) ?? retried;
  const [shown, its] = [retried, open].map(({ workflowId }) => JSON.stringify(workflowId));
  throw new RunError(
    "run_open",
    `${shown} has a retry with other options, ${its}, which is still open. Cancel that, or let it end, and retry again.`,
  );
}

/** Stores the journal for a retry that goes on from `source`, and returns its hash, and whether it has a checkpoint. */
async function storeJournal(
  context: ClientContext,
  source: DescribedRun,
  asked: RetryRequest,
): Promise<Pick<RetryOf, "journal" | "checkpoint">> {
  const { journal, workflows } = await journalForRetry(context, source, asked);
  if (asked.from !== undefined) await checkForkPoint(context, asked.from, journal.entries, workflows);
  const entries = journal.entries.filter(({ tolerated }) => !(tolerated && asked.failedItems));
  return { journal: await putJournal(context.storage, { ...journal, entries }), checkpoint: journal.position && true };
}

/** The search attributes that Temporal and Perdure write for each run anew. A schedule's two are not among them. */
const WRITTEN_ANEW = /^(Temporal(?!Scheduled)[A-Z].*|BuildIds|BinaryChecksums|Perdure(Status|Root|Tags))$/;

/** Every bundle reads `b.run.scheduledAt` from one of these, so an old one keeps that too. */
const inheritedAttributes = ({ typedSearchAttributes }: DescribedRun): SearchAttributePair[] =>
  typedSearchAttributes.getAll().filter(({ key }) => !WRITTEN_ANEW.test(key.name));

async function closedRoot(context: ClientContext, runId: string): Promise<DescribedRun> {
  const run = await describeRun(context, runId);
  const [shown, root] = [JSON.stringify(runId), rootOf(run)];
  if (root !== undefined)
    throw new RunError("input_invalid", `${shown} is a child. Retry its root, ${JSON.stringify(root)}.`);
  if (isOpen(run))
    throw new RunError("run_open", `${shown} is still open. Cancel it, or let it end, before retrying it.`);
  return run;
}

/**
 * Yields the paths of the approvals that a retry would reuse. A journal has no step kinds, so they are found by output.
 */
export async function* keptApprovals(context: ClientContext, run: DescribedRun): AsyncGenerator<string> {
  const { entries } = await wholeJournal(context, run);
  for (const { step, output } of entries) {
    const wire = isStoredRef(output.wire) ? await resolveValue(context.storage, output.wire) : output.wire;
    if (isRecord(wire) && wire.approved === true) yield step;
  }
}
