import { Cancelled, RunError } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import type { Encoded } from "../../contracts/values.js";
import type { FanOutStep } from "../../definition/kinds/fan-out.js";
import type { Step } from "../../definition/kinds/index.js";
import type { LoopStep } from "../../definition/kinds/loop.js";
import type { Workflow } from "../../definition/workflow.js";
import { storeIfLarge } from "../calls/stored-values.js";
import { runResumable } from "../checkpoints/run-resumable.js";
import { compensate, packUndo, unpackUndo } from "../compensation.js";
import { nonCancellable, type RunContext, type Site } from "../context.js";
import { Ended, stopAt } from "../ended.js";
import type { ChildExecution } from "../execution/child-execution.js";
import { previewOf } from "../execution/preview.js";
import { runItems } from "../fan-out/run-items.js";
import { runShards } from "../fan-out/run-shards.js";
import { runStages } from "../fan-out/run-stages.js";
import type { Shard } from "../fan-out/shard.js";
import { runStepGraph } from "../graphs/run-launched.js";
import { projectEnvelope } from "../project-envelope.js";
import { runStep } from "../run-step.js";
import { stepSequence } from "../run-steps.js";
import { iterationSequence } from "../steps/loop.js";
import { Value } from "../value.js";
import { followAddress } from "./follow-address.js";
import { unpackSites } from "./pack.js";
import type { ChildResult, Outcome, Resumption } from "./protocol.js";
import { runSegment, type SegmentEnd } from "./segments.js";

async function doWork(
  { args: { work }, shard }: ChildExecution,
  ctx: RunContext,
): Promise<{ value?: Value; resume?: Resumption } & SegmentEnd> {
  switch (work.type) {
    case "workflow":
      return runResumable(await followAddress<Workflow>(ctx), ctx, work.resume);
    case "step":
      return { value: await runStep(await followAddress<Step>(ctx), ctx) };
    case "graph": {
      const { outcome, stop } = await runStepGraph(ctx, work);
      if (stop !== undefined) throw stop;
      return { value: outcome };
    }
    case "items": {
      const run = work.range.items.length <= work.range.shardSize ? runItems : runShards;
      return { value: await run(await followAddress<FanOutStep>(ctx), ctx, shard as Shard) };
    }
    case "stages": {
      const from = { stage: work.from, prev: new Value(work.prev), ids: new Set(work.ids) };
      return { value: await runStages(await followAddress<FanOutStep>(ctx), ctx, from) };
    }
    case "steps":
      return runSegment(ctx, stepSequence(await followAddress<Step[]>(ctx), ctx), work.from);
    case "iterations":
      return runSegment(ctx, iterationSequence(await followAddress<LoopStep>(ctx), ctx), work.from);
    case "undo":
      await compensate(ctx, await unpackUndo(ctx, work.entries));
      return { value: Value.of(undefined) };
  }
}

/** Runs a child to its end. Like a root, it never throws. */
export async function runAsChild(execution: ChildExecution): Promise<ChildResult> {
  const { site, work } = execution.args;
  const ctx: RunContext = {
    ...(unpackSites(site)[0] as Site),
    execution,
    cancellation: execution.cancellation,
    undo: [],
  };
  const boundBefore = new Map(ctx.scope.own);

  // It stays undefined if the work is cancelled.
  let end: ({ value?: Value; resume?: Resumption; error?: RunError; ended?: true } & SegmentEnd) | undefined;
  try {
    end = await doWork(execution, ctx);
  } catch (thrown) {
    const stop = stopAt(ctx.path, execution.lifecycle.abortedBy ?? thrown);
    const cause = stop instanceof Ended ? stop.result : stop;
    const ended = stop instanceof Ended || undefined;
    if (!Cancelled.is(cause)) end = cause instanceof Value ? { value: cause, ended } : { error: cause, ended };
  }
  await execution.background.drained();
  execution.reporter.stop();

  const shielded = nonCancellable(ctx);
  const send = (value: Value): Promise<Encoded> => storeIfLarge(shielded, value);
  const isSegment = work.type === "steps" || work.type === "iterations";
  const changed = isSegment ? [...ctx.scope.own].filter(([key, value]) => boundBefore.get(key) !== value) : [];
  const outcome: Outcome = {
    status: end === undefined ? "cancelled" : end.error === undefined ? "succeeded" : "failed",
    progress: execution.progress(),
    error: end?.error?.toFailure(),
    ended: end?.ended,
    next: end?.next,
    more: end?.more,
    resume: end?.resume,
    compensation: execution.totals.compensation,
    undone: execution.follower?.undone,
  };
  try {
    if (ctx.undo.length > 0) outcome.undo = await packUndo(shielded, ctx.undo);
    if (execution.planner !== undefined)
      outcome.findings = await execution.planner.pack(shielded, work.type === "undo");
    if (isSegment) outcome.bindings = await Promise.all(changed.map(async ([key, value]) => [key, await send(value)]));
    // A parent joins its shards' results, so those must be arrays and not references.
    outcome.value = end?.value && (work.type === "items" ? end.value.encoded : await send(end.value));
  } catch (thrown) {
    outcome.status = "failed";
    outcome.error ??= (stopAt(ctx.path, thrown) as RunError).toFailure();
  }

  const { status, value, error } = outcome;
  const output =
    value && (value.bytes > limits.recordOutputBytes && !value.stored ? { wire: previewOf(value), bytes: 0 } : value);
  execution.end({ status, output, error: error && RunError.from(error) });
  return { ...projectEnvelope(execution, "child"), outcome };
}
