import { recall, remember } from "../../contracts/cache.js";
import type { Lookup } from "../../contracts/journal.js";
import type { Json, JsonObject } from "../../contracts/json.js";
import { withoutIndexes } from "../../contracts/paths.js";
import { wireBytes } from "../../contracts/values.js";
import type { DelegatedUndo } from "../agents/tools/delegated-undo.js";
import { nonCancellable, type StepContext } from "../context.js";
import { followOrRun } from "../follow/follow-or-run.js";
import { FORKED } from "../journal.js";
import { Value } from "../value.js";
import { runOperation } from "./retrying.js";

export interface ReuseOptions {
  /** What the cache must match beside the inputs. */
  version?: string;
  /** The step has begun before a checkpoint, and has a gate open, so a hit in the cache comes too late. */
  resumes?: boolean;
  /** Whether a retry may take the output from the journal. Default: yes. */
  reuses?: boolean;
  /** What the workflows that an agent step calls leave to undo, which the journal keeps with its output. */
  undo?: DelegatedUndo;
  /** Whether the journal should be told of what `run` gave. Default: yes. */
  shouldJournal?(): boolean;
  /** Running the step twice may do harm. */
  mutates?: boolean;
  /** Returns the members of the inputs that an earlier release put differently, so that what it stored is found. */
  formerly?(): JsonObject;
}

/** Returns the inputs as an earlier release put them, unless that is how they are put now. */
function formerOf(inputs: Json, members: JsonObject | undefined): Json | undefined {
  const now = inputs as JsonObject;
  const differs = Object.entries(members ?? {}).some(([key, was]) => JSON.stringify(was) !== JSON.stringify(now[key]));
  return differs ? { ...now, ...members } : undefined;
}

/**
 * Returns a step's output from the journal that the run follows, from the run that this one retries, from the resume
 * cache, or else from `run`. `inputs` is all that decides that output, in wire form. `run` is given the seed of its keys,
 * if that is not the run's own.
 */
export function reuseOrRun(
  ctx: StepContext,
  step: { kind: string; cacheable?: boolean },
  inputs: () => Json,
  run: (keySeed?: string) => Promise<Value>,
  options: ReuseOptions = {},
): Promise<Value> {
  const { mutates, formerly, undo } = options;
  const former = (now: Json): Json | undefined => formerOf(now, formerly?.());
  // An upgraded run has inherited its compensations.
  const onReuse = async (): Promise<unknown> => ctx.execution.follower?.upgrade ?? undo?.adopt();
  return followOrRun(ctx, { kind: step.kind, inputs, former, mutates, onReuse }, (followedSeed) =>
    reuseRetried(ctx, step, inputs, (retriedSeed) => run(followedSeed ?? retriedSeed), options),
  );
}

async function reuseRetried(
  ctx: StepContext,
  step: { kind: string; cacheable?: boolean },
  inputs: () => Json,
  run: (keySeed?: string) => Promise<Value>,
  options: ReuseOptions,
): Promise<Value> {
  const { execution, path, record } = ctx;
  const { journal } = execution;
  const { formerly, shouldJournal, reuses = true, undo } = options;
  const lookUp = (now: Json): Promise<Lookup> => journal.lookUpRetried(ctx, now, formerOf(now, formerly?.()));
  const { entry, keySeed } = reuses && journal.isRetrying(ctx) ? await lookUp(inputs()) : {};
  if (entry !== undefined && (undo === undefined || (await undo.adopt()))) {
    record.fields.reused = true;
    execution.totals.addLogsAndArtifacts(path, entry);
    return new Value(entry.output);
  }

  // A plan cannot tell what the cache will have by the time that the step runs.
  const { cacheKey } = execution.planner === undefined ? execution.run.options : {};
  const output = await (step.cacheable && cacheKey !== undefined && ctx.cacheScope !== null
    ? cached(ctx, cacheKey, { ...options, kind: step.kind, inputs: inputs() }, () => run(keySeed))
    : run(keySeed));
  if (record.fields.cached || (shouldJournal?.() ?? true))
    journal.note(ctx, { step: path, inputs: inputs(), output: output.encoded });
  undo?.note();
  return output;
}

async function cached(
  ctx: StepContext,
  cacheKey: string,
  { kind, inputs, version, resumes, formerly, undo }: ReuseOptions & { kind: string; inputs: Json },
  run: () => Promise<Value>,
): Promise<Value> {
  const { execution, path, cacheScope } = ctx;
  // The cache scope replaces the indexes, so that an item still hits when others come or go before it. These keys
  // are hashed into stored entries, and must keep their names.
  const place = { workflow: execution.run.workflow, step: withoutIndexes(path), marks: cacheScope };
  const identity = { ...place, kind, version: version ?? null, inputs };
  const former = formerOf(inputs, formerly?.());
  const request = { cacheKey, identity, ...(former !== undefined && { former: { ...identity, inputs: former } }) };
  const { hash, output } = await runOperation(ctx, recall, request, { bytes: wireBytes(request) });
  // A fork is asked for in order to run its steps again.
  if (output !== undefined && !resumes && ctx.scope.get(FORKED) === undefined) {
    ctx.record.fields.cached = true;
    return new Value(output);
  }
  const value = await run();
  if (undo?.allowsCaching === false) return value;
  const { encoded } = value;
  // What has been paid for is kept even if the step is being cancelled.
  await runOperation(nonCancellable(ctx), remember, { cacheKey, hash, output: encoded }, { bytes: encoded.bytes });
  return value;
}
